// Machine code as text, by Capstone.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "report/model/profile.h"

namespace stacktap::report {

inline constexpr std::size_t kMostInstructionBytes = 15;

struct Instruction {
  std::string bytes;  ///< Empty if not even its size is known.
  std::string text;   ///< Empty if Capstone does not know it.
};

class Disassembler {
 public:
  Disassembler();
  ~Disassembler();

  /// Whether Capstone can be loaded. Without it, no instruction has a text.
  [[nodiscard]] static bool is_installed();

  /// The instruction with which `code` begins.
  [[nodiscard]] Instruction decode(std::string_view code, std::uint64_t address, Architecture architecture);

 private:
  class Capstone;
  std::array<std::unique_ptr<Capstone>, 2> capstones_;  ///< By architecture.
};

}  // namespace stacktap::report
