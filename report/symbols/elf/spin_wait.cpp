#include <cstdint>

#include "core/arch/arm_code/instruction.h"
#include "report/symbols/elf/spin_wait.h"

namespace stacktap::report {
namespace {

std::uint8_t byte_at(std::string_view code, std::size_t position) {
  return position < code.size() ? static_cast<std::uint8_t>(code[position]) : 0;
}

/// The size of the ModR/M byte with which `code` starts and all that belongs to it; 0 if it names a register.
std::size_t memory_operand_size(std::string_view code) {
  const unsigned mode = byte_at(code, 0) >> 6U;
  const unsigned base = byte_at(code, 0) & 7U;
  if (mode == 3) return 0;
  const bool has_long_offset = mode == 2 || (mode == 0 && (base == 4 ? byte_at(code, 1) & 7U : base) == 5);
  return 1 + (base == 4 ? 1 : 0) + (has_long_offset ? 4 : mode);
}

/// `xchg` or `cmpxchg` with memory, less its prefixes.
bool is_exchange(std::string_view code) {
  const bool compares = byte_at(code, 0) == 0x0f && (byte_at(code, 1) & 0xfeU) == 0xb0;
  if (!compares && (byte_at(code, 0) & 0xfeU) != 0x86) return false;
  code.remove_prefix(compares ? 2 : 1);
  return !code.empty() && memory_operand_size(code) == code.size();
}

/// `je` or `jne`, perhaps after a `test` of a register.
bool branches_on_result(std::string_view code) {
  if ((byte_at(code, 0) & 0xf0U) == 0x40) code.remove_prefix(1);
  if ((byte_at(code, 0) & 0xfeU) == 0x84 && byte_at(code, 1) >= 0xc0) code.remove_prefix(2);
  return (byte_at(code, 0) & 0xfeU) == 0x74 || (byte_at(code, 0) == 0x0f && (byte_at(code, 1) & 0xfeU) == 0x84);
}

/// `yield`, `wfe` or `isb`.
bool is_arm_pause(std::string_view code) {
  const a64::Word word = code.size() >= a64::kSize ? a64::word_at(code, 0) : 0;
  return word == 0xd503'203f || word == 0xd503'205f || word == 0xd503'3fdf;
}

}  // namespace

// Code cannot be decoded backwards for certain, so an exchange counts only if a branch on its result follows.
bool follows_spin_wait(std::string_view before, std::string_view after, Architecture architecture) {
  if (architecture == Architecture::aarch64)
    return is_arm_pause(before.substr(before.size() / 2)) || is_arm_pause(after);
  constexpr std::string_view kPause = "\xf3\x90";
  if (before.ends_with(kPause) || after.starts_with(kPause)) return true;
  for (; !before.empty() && branches_on_result(after); before.remove_prefix(1)) {
    if (is_exchange(before)) return true;
  }
  return false;
}

}  // namespace stacktap::report
