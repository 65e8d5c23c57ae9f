// The terminal, as `top` uses it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/system/fd.h"

namespace stacktap {

struct ScreenLine {
  enum class Style : std::uint8_t { plain, heading, selected };
  std::string text;  ///< Printable.
  Style style = Style::plain;
};

/// Beside these, a key is its character.
enum Key : std::int16_t { kNoKey = -1, kUp = 0x100, kDown, kPageUp, kPageDown, kOpen, kBack };

/// Takes over the terminal for its lifetime. Another process gives it back if this one is killed.
class Screen {
 public:
  /// Throws std::runtime_error if the terminal is of an unknown kind.
  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  [[nodiscard]] static std::size_t width();
  [[nodiscard]] static std::size_t height();

  /// Does not wait. A change of size is a key too.
  [[nodiscard]] static int next_key();
  static void show(const std::vector<ScreenLine>& lines);

 private:
  Fd guard_;
};

}  // namespace stacktap
