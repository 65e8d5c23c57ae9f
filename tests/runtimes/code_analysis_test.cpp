// glibc has CFI for all of its code, so it tells what the analysis of instructions should find.
#include "core/unwind/code_analysis.h"

#include <cstring>

#include "core/arch/x86_code/instruction.h"
#include "record/remote/remote_process.h"
#include "report/symbols/elf/disassembler.h"
#include "tests/support/property.h"

namespace stacktap::test {
namespace {

using unwind::FrameRule;
using unwind::RuleKind;
using Kind = unwind::Instruction::Kind;

class OwnCode final : public unwind::Memory {
 public:
  explicit OwnCode(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}
  virtual ~OwnCode() = default;

  bool read(Address address, Address& value) override {
    ++reads;
    const Address offset = address - start();
    if (offset >= bytes_.size()) return false;
    value = 0;
    std::memcpy(&value, &bytes_[offset], std::min(sizeof value, bytes_.size() - offset));
    return true;
  }
  [[nodiscard]] Address start() const { return reinterpret_cast<Address>(bytes_.data()); }

  std::size_t reads = 0;

 private:
  std::span<const std::uint8_t> bytes_;
};

/// Calls `visit(address, instruction, module, code)` for each instruction that libc's CFI covers.
template <class Visit>
void each_instruction_of_libc(Visit visit) {
  RemoteProcess self(getpid());
  RemoteModule& libc = *self.libc();
  const proc::Mapping text = *proc::mapping_at(self.mappings(), libc.address_of("qsort"));
  OwnCode code({reinterpret_cast<const std::uint8_t*>(text.start), text.end - text.start});
  for (Address at = text.start; at < text.end;) {
    const unwind::CodeRange function = function_at(libc.unwind_table(), at);
    if (function.start != at) ++at;
    while (function.start <= at && at < function.end) {
      const auto instruction = unwind::decode_instruction(*reinterpret_cast<const unwind::InstructionBytes*>(at));
      visit(at, instruction, libc, code);
      at += instruction.length;
    }
  }
}

FrameRule rule_in(const std::vector<std::uint8_t>& bytes, std::size_t offset, bool interrupted) {
  std::vector<std::uint8_t> padded(256, 0xcc);
  padded.insert(padded.end(), bytes.begin(), bytes.end());
  padded.resize(padded.size() + 64, 0xcc);
  OwnCode code(padded);
  return unwind::infer_rule(code, code.start() + 256 + offset, interrupted, 0);
}

}  // namespace

TEST_CASE("instructions are as long as Capstone says") {
  report::Disassembler capstone;
  int seen = 0;
  int compared = 0;
  each_instruction_of_libc([&](Address at, unwind::Instruction instruction, RemoteModule&, OwnCode&) {
    if (++seen % 5 != 0) return;
    const auto known = capstone.decode({reinterpret_cast<const char*>(at), report::kMostInstructionBytes}, at,
                                       report::Architecture::x86_64);
    if (known.text.empty()) return;
    ++compared;
    const bool is_waiting_x87 = known.bytes[0] == '\x9b';  // Two instructions to us.
    if (known.bytes.size() != instruction.length && instruction.kind != Kind::trap && !is_waiting_x87) FAIL(known.text);
  });
  CHECK(compared > 30'000);
}

TEST_CASE("rules from instructions agree with libc's CFI") {
  const bool interrupted = GENERATE(false, true);
  int seen = 0;
  double tried = 0, right = 0, wrong = 0;
  std::ostringstream misses;
  each_instruction_of_libc([&](Address at, unwind::Instruction instruction, RemoteModule& libc, OwnCode& code) {
    const bool is_call = instruction.kind == Kind::call || instruction.kind == Kind::indirect_call;
    if (interrupted ? instruction.kind == Kind::padding || ++seen % 53 != 0 : !is_call) return;
    const FrameRule cfi = derive_rule(libc.unwind_table(), at).value();
    if (cfi.kind != RuleKind::sp_offset && cfi.kind != RuleKind::fp_offset) return;
    const FrameRule rule = infer_rule(code, interrupted ? at : at + instruction.length, interrupted, 0);
    // A frame of a fixed size can be found from either register. CFI still names the slot of a register that was
    // popped.
    const bool same_frame = rule.kind == cfi.kind ? rule.offset == cfi.offset : cfi.kind == RuleKind::fp_offset;
    const bool was_popped = interrupted && rule.fp_slot == FrameRule::kUnchanged;
    ++tried;
    if (rule.kind != RuleKind::no_cfi && same_frame && (rule.fp_slot == cfi.fp_slot || was_popped)) {
      ++right;
    } else {
      wrong += rule.kind != RuleKind::no_cfi ? 1 : 0;
      misses << std::hex << at - libc.elf().bias << std::dec << ':' << rule.offset << '/' << cfi.offset << ' ';
    }
  });
  CAPTURE(interrupted, tried, right, wrong, misses.str());
  CHECK(tried > 5000);
  // What is left is nearly all in the cold parts of functions, which have no prologue and do not return.
  CHECK(right / tried > 0.985);
  CHECK(wrong / tried < 0.012);
}

TEST_CASE("a function that never returns is read from its prologue, and not from the function after it") {
  const std::vector<std::uint8_t> code{0x55, 0x53, 0x48, 0x83, 0xec, 0x18,  // push %rbp; push %rbx; sub $24,%rsp
                                       0xff, 0xd0,                          // call *%rax
                                       0x53, 0xff, 0xd1, 0x5b, 0xc3};       // push %rbx; call *%rcx; pop %rbx; ret
  CHECK(rule_in(code, 8, false) == FrameRule{.offset = 48, .fp_slot = -16, .kind = RuleKind::sp_offset});
  CHECK(rule_in(code, 2, true) == FrameRule{.offset = 24, .fp_slot = -16, .kind = RuleKind::sp_offset});
  CHECK(rule_in(code, 11, false) == FrameRule{.offset = 16, .kind = RuleKind::sp_offset});
}

TEST_CASE("a frame of a varying size is found by its frame pointer") {
  const std::vector<std::uint8_t> code{0x55, 0x48, 0x89, 0xe5,
                                       0x48, 0x29, 0xc4,         // push %rbp; mov %rsp,%rbp; sub %rax,%rsp
                                       0xff, 0xd1, 0xc9, 0xc3};  // call *%rcx; leave; ret
  CHECK(rule_in(code, 9, false) == unwind::kFramePointerRule);
  CHECK(rule_in(code, 1, true) == FrameRule{.offset = 16, .fp_slot = -16, .kind = RuleKind::sp_offset});
  CHECK(rule_in(code, 0, true) == FrameRule{.offset = 8, .kind = RuleKind::sp_offset});
}

TEST_CASE("any bytes cost bounded work, and give a rule that leads up the stack") {
  check_property([] {
    const auto common =
        rc::gen::element<std::uint8_t>(0x55, 0x5d, 0x53, 0x48, 0x83, 0xec, 0xe8, 0xeb, 0x74, 0xc3, 0xc9, 0xff, 0);
    const auto bytes =
        *rc::gen::container<std::vector<std::uint8_t>>(64, rc::gen::oneOf(common, rc::gen::arbitrary<std::uint8_t>()));
    OwnCode code(bytes);
    const FrameRule rule = infer_rule(code, code.start() + pick(bytes.size()), pick(2) == 0, 0);
    RC_ASSERT(code.reads < 1'100'000U);
    RC_ASSERT(rule.kind > RuleKind::fp_deref || (rule.offset >= 8 && rule.offset % 8 == 0 && rule.fp_slot <= 0));
  });
}

}  // namespace stacktap::test
