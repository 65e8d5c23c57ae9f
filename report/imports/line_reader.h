// The lines of a file of any size, and diagnostics that name them.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/recording/gzip.h"

namespace stacktap::report {

/// Takes a sentence about input that was passed over.
using Warn = std::function<void(const std::string&)>;

class LineReader {
 public:
  static constexpr std::size_t kLongestLine = std::size_t{64} << 20;

  /// `start` is what has been read of `input` already.
  LineReader(std::string start, Unpacker& input);

  /// The next line that is not blank, without a byte-order mark or the blanks at its end; valid until the next call.
  [[nodiscard]] std::optional<std::string_view> next();

  // Of the line last read:
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool follows_blank_line() const { return follows_blank_line_; }
  [[nodiscard]] bool lacks_newline() const { return lacks_newline_; }

  /// Throws std::runtime_error, naming the line.
  [[noreturn]] void fail(std::string_view cause) const;

  /// Counts the line last read, or line `number`, as passed over.
  void skip(std::string_view cause) { skip(number_, cause); }
  void skip(std::size_t number, std::string_view cause);

  [[nodiscard]] std::size_t skipped() const { return skipped_; }

  /// One for each of the first few lines passed over, and one for the rest.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::optional<std::string_view> take_line();

  Unpacker& input_;
  std::string buffer_;
  std::string_view unread_;  ///< In `buffer_`.
  std::size_t number_ = 0;
  bool follows_blank_line_ = false;
  bool lacks_newline_ = false;
  std::size_t skipped_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace stacktap::report
