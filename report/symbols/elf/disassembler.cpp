#include <capstone/capstone.h>
#include <fmt/core.h>

#include "core/arch/arm_code/instruction.h"
#include "report/symbols/elf/disassembler.h"
#include "report/symbols/elf/lazy_library.h"

namespace stacktap::report {
namespace {

/// The size of an instruction with a VEX or EVEX prefix, or 0. Capstone 4 lacks much of AVX-512, which is where
/// glibc's string functions spend their time; without the size, the rest of such a function could not be read.
std::size_t vector_instruction_size(std::string_view code) {
  const auto byte = [&](std::size_t at) { return at < code.size() ? static_cast<unsigned char>(code[at]) : 0U; };
  std::size_t prefix = 0;
  if (byte(0) == 0xc5) prefix = 2;
  if (byte(0) == 0xc4) prefix = 3;
  if (byte(0) == 0x62) prefix = 4;
  if (prefix == 0) return 0;
  const unsigned map = prefix == 2 ? 1 : byte(1) & 7U;
  const unsigned opcode = byte(prefix);
  if (map == 1 && opcode == 0x77) return prefix + 1;  // vzeroupper and vzeroall have no operands.

  const unsigned mode = byte(prefix + 1) >> 6U;
  const bool has_index_byte = mode != 3 && (byte(prefix + 1) & 7U) == 4;
  const unsigned base = byte(prefix + (has_index_byte ? 2 : 1)) & 7U;
  std::size_t size = prefix + (has_index_byte ? 3 : 2);
  if (mode == 1) size += 1;
  if (mode == 2 || (mode == 0 && base == 5)) size += 4;
  constexpr std::string_view kTakeImmediateInFirstMap = "\x70\x71\x72\x73\xc2\xc4\xc5\xc6";
  if (map == 3 || (map == 1 && kTakeImmediateInFirstMap.find(static_cast<char>(opcode)) != std::string_view::npos)) {
    size += 1;
  }
  return size <= code.size() ? size : 0;
}

}  // namespace

class Disassembler::Capstone {
 public:
  explicit Capstone(bool is_x86) {
    auto* open = load<decltype(cs_open)>("cs_open");
    if (open == nullptr ||
        open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM, &handle_) != CS_ERR_OK)
      return;
    if (is_x86) load<decltype(cs_option)>("cs_option")(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    next_ = load<decltype(cs_disasm_iter)>("cs_disasm_iter");
  }
  Capstone(const Capstone&) = delete;
  Capstone& operator=(const Capstone&) = delete;
  ~Capstone() {
    if (next_ != nullptr) load<decltype(cs_close)>("cs_close")(&handle_);
  }

  Instruction decode(std::string_view code, std::uint64_t address) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    std::size_t size = code.size();
    cs_insn decoded{};
    if (next_ == nullptr || !next_(handle_, &bytes, &size, &address, &decoded)) return {};
    return {std::string(code.substr(0, decoded.size)),
            fmt::format("{}{}{}", decoded.mnemonic, decoded.op_str[0] == '\0' ? "" : " ", decoded.op_str)};
  }

  template <typename Function>
  static Function* load(const char* name) {
    return load_function<Function>(fmt::format("libcapstone.so.{}", CS_API_MAJOR).c_str(), name);
  }

 private:
  csh handle_ = 0;
  decltype(cs_disasm_iter)* next_ = nullptr;
};

Disassembler::Disassembler() = default;
Disassembler::~Disassembler() = default;

bool Disassembler::is_installed() { return Capstone::load<decltype(cs_open)>("cs_open") != nullptr; }

Instruction Disassembler::decode(std::string_view code, std::uint64_t address, Architecture architecture) {
  if (code.empty()) return {};
  const bool is_x86 = architecture == Architecture::x86_64;
  std::unique_ptr<Capstone>& capstone = capstones_[is_x86 ? 0 : 1];
  if (!capstone) capstone = std::make_unique<Capstone>(is_x86);
  Instruction instruction = capstone->decode(code, address);
  const std::size_t size = is_x86 ? vector_instruction_size(code) : code.size() >= a64::kSize ? a64::kSize : 0;
  return size == 0 || size == instruction.bytes.size() ? instruction : Instruction{std::string(code.substr(0, size))};
}

}  // namespace stacktap::report
