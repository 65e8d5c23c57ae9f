#include "core/runtimes/hotspot/frame_rules.h"

#include "core/arch/x86_code/hotspot_code.h"

namespace stacktap::runtimes::hotspot {
namespace {

using Kind = unwind::Instruction::Kind;
using unwind::FrameRule;
using unwind::RuleKind;

/// What the instructions of one path have done to the stack.
class StackEffect {
 public:
  void apply(const unwind::Instruction& instruction) noexcept {
    const Kind kind = instruction.kind;
    if (kind == Kind::move_sp) sp_.offset += instruction.amount;
    if (kind == Kind::lose_sp) sp_.base = RuleKind::complex;
    if (kind == Kind::fp_from_sp) fp_ = Value{sp_.base, sp_.offset + instruction.amount};
    // Where the frame pointer was popped, it is taken that `leave` finds nothing more to drop.
    if (kind == Kind::sp_from_fp || (kind == Kind::leave && fp_.base != RuleKind::complex)) {
      sp_ = {fp_.base, fp_.offset + instruction.amount};
    }
    if (kind == Kind::push_fp) {
      sp_.offset -= kStep;
      ++pushes_;
    }
    if (kind == Kind::pop_fp || kind == Kind::leave) {
      if (pushes_ == 0) saved_fp_ = sp_;
      if (pushes_ > 0) --pushes_;
      fp_.base = RuleKind::complex;
      sp_.offset += kStep;
    }
  }

  [[nodiscard]] bool has_left_frame() const noexcept { return saved_fp_.base != RuleKind::complex; }

  /// If the path ends with the return address on top.
  [[nodiscard]] FrameRule rule_at_return() const noexcept {
    const std::int64_t cfa = sp_.offset + kStep;
    if (has_left_frame() && saved_fp_.base != sp_.base) return {};
    return {.offset = static_cast<std::int32_t>(cfa),
            .fp_slot = has_left_frame() ? static_cast<std::int16_t>(saved_fp_.offset - cfa) : FrameRule::kUnchanged,
            .kind = sp_.base};
  }

  /// If the path ends with a whole frame. Pushes in its body belong to what follows the path's end.
  [[nodiscard]] FrameRule rule_in_frame(const Blob& blob, bool from_prologue) const noexcept {
    FrameRule rule = rule_by_size(blob);
    const bool builds_frame = from_prologue || pushes_ > 0;
    if (sp_.base == RuleKind::sp_offset && (builds_frame || sp_.offset > 0)) {
      rule.offset = static_cast<std::int32_t>(rule.offset + sp_.offset);
    }
    if (builds_frame) rule.fp_slot = FrameRule::kAtFramePointer;
    return rule;
  }

 private:
  static constexpr std::int64_t kStep = unwind::kWord;
  struct Value {
    RuleKind base;  ///< The stack or frame pointer at the start of the path; `complex` if it is not known.
    std::int64_t offset = 0;
  };
  Value sp_{RuleKind::sp_offset};
  Value fp_{RuleKind::fp_offset};
  Value saved_fp_{RuleKind::complex};
  int pushes_ = 0;
};

constexpr bool is_indirect_jump(Kind kind) noexcept { return kind == Kind::indirect_jump || kind == Kind::table_jump; }

}  // namespace

// The frame is whole at a safepoint and at a branch, outside the prologue and the epilogue.
FrameRule rule_in_method(JvmReader& jvm, const Blob& blob, Scopes& scopes, Address pc) {
  constexpr int kMostInstructions = 128;  // A barrier of the collector saves and restores up to 48 registers.
  if (blob.frame_bytes == 0) return kNoFrame;
  const bool from_prologue = pc < blob.frame_complete;
  StackEffect effect;
  for (int count = 0; count < kMostInstructions; ++count) {
    const unwind::Instruction instruction = unwind::decode_instruction(jvm.code(pc));
    const Kind kind = instruction.kind;
    const bool in_body = pc >= blob.frame_complete && !effect.has_left_frame();
    pc += instruction.length;
    if (kind == Kind::jump) pc += static_cast<Address>(instruction.amount);
    if (kind == Kind::ret || !blob.code.contains(pc) || (is_indirect_jump(kind) && !in_body)) {
      return effect.rule_at_return();
    }
    // The poll for a safepoint on return comes after the frame is gone.
    if (kind == Kind::branch && in_body && jvm.byte(pc) != kReturn) break;
    if (kind == Kind::trap || is_indirect_jump(kind)) break;
    if ((kind == Kind::call || kind == Kind::indirect_call) && scopes.at(pc) != 0) break;
    effect.apply(instruction);
  }
  return effect.rule_in_frame(blob, from_prologue);
}

FrameRule rule_in_stub(JvmReader& jvm, unwind::CodeRange stub, Address pc) {
  constexpr int kMostInstructions = 160;
  StackEffect effect;
  for (int count = 0; count < kMostInstructions; ++count) {
    const unwind::Instruction instruction = unwind::decode_instruction(jvm.code(pc));
    const Kind kind = instruction.kind;
    pc += instruction.length;
    if (kind == Kind::jump) pc += static_cast<Address>(instruction.amount);
    if (kind == Kind::ret || is_indirect_jump(kind) || (kind == Kind::jump && !stub.contains(pc))) {
      return effect.rule_at_return();
    }
    if (kind == Kind::trap) break;
    effect.apply(instruction);
  }
  return {};
}

// It is always `leave`, a pop of the return address, and a move of the caller's stack pointer, soon after each other.
std::optional<WayBack> way_back_at(JvmReader& jvm, Address pc) {
  constexpr Address kLongestWayBack = 96;
  constexpr int kMostBeforeMove = 4;
  for (Address start = pc; pc - start < kLongestWayBack; --start) {
    if (jvm.byte(start - 1) != kLeave) continue;
    WayBack way{kNoRegister, kNoRegister};
    Address popped_at = 0;
    Address at = start;
    bool is_reached = false;
    for (int count = 0; way.sp_register == kNoRegister ? count < kMostBeforeMove : at <= pc; ++count) {
      is_reached = is_reached || at == pc;
      const unwind::InstructionBytes code = jvm.code(at);
      const unwind::Instruction instruction = unwind::decode_instruction(code);
      if (popped_at != 0 && way.sp_register == kNoRegister) way.sp_register = register_moved_to_sp(code);
      if (popped_at == 0 && (way.pc_register = popped_register(code)) != kNoRegister) popped_at = at;
      if (instruction.kind == Kind::ret || instruction.kind == Kind::trap || is_indirect_jump(instruction.kind)) break;
      at += instruction.length;
    }
    if (!is_reached || way.sp_register == kNoRegister) continue;
    if (pc <= popped_at) way.pc_register = kNoRegister;
    return way;
  }
  return std::nullopt;
}

}  // namespace stacktap::runtimes::hotspot
