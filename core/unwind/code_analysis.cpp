// The way from an instruction to a return shows the size of its frame. Where there is none, as in `exit`, the way from
// the prologue does. Nothing tells which calls never return, and after one of those a path runs into unrelated code.
// Such a path gives itself away, since the stack is then misaligned at a call.
#include "core/unwind/code_analysis.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/arch/x86_code/instruction.h"
#include "core/unwind/memory_reader.h"

namespace stacktap::unwind {
namespace {

using Kind = Instruction::Kind;
using Offset = std::int64_t;

constexpr Offset kWordSize = kWord;
constexpr Offset kLargestFrame = 1 << 24;
constexpr Address kFarthestPrologue = 32U << 10U;
constexpr std::size_t kMostPaths = 1024;
constexpr std::size_t kMostInstructions = 100'000;

/// Offsets count from the stack pointer where the path began, or from the frame pointer there.
struct Path {
  Address pc = 0;
  std::optional<Offset> sp = 0;
  bool counts_from_fp = false;
  std::optional<Offset> fp;                  ///< Known once the path has set it.
  std::optional<Offset> pushed_fp;           ///< Where the path has saved the frame pointer.
  std::optional<Offset> popped_fp;           ///< From where it has restored one that was saved before it began.
  std::optional<Offset> popped_before_push;  ///< What to go back to when it pops its own.
  std::optional<Offset> aligned_sp;          ///< The stack pointer at some call.
  bool in_switch = false;

  [[nodiscard]] bool is_aligned(Offset at) const { return !aligned_sp || (at - *aligned_sp) % kCallAlignment == 0; }

  void move_sp(Offset amount) {
    if (sp) *sp += amount;
    if (sp && pushed_fp && *sp > *pushed_fp) pushed_fp.reset();
  }

  void take_sp_from_fp(Offset amount) {
    if (!fp) *this = {.pc = pc, .counts_from_fp = true, .fp = 0};
    sp = *fp;
    move_sp(amount);
  }

  void pop_fp() {
    popped_fp = sp && sp == pushed_fp ? popped_before_push : sp;
    fp.reset();
    move_sp(kWordSize);
  }

  void apply(const Instruction& instruction) {
    if (instruction.kind == Kind::move_sp) move_sp(instruction.amount);
    if (instruction.kind == Kind::lose_sp) sp.reset();
    if (instruction.kind == Kind::fp_from_sp && sp) fp = *sp + instruction.amount;
    if (instruction.kind == Kind::sp_from_fp || instruction.kind == Kind::leave) take_sp_from_fp(instruction.amount);
    if (instruction.kind == Kind::pop_fp || instruction.kind == Kind::leave) pop_fp();
    if (instruction.kind == Kind::load_case) in_switch = true;
    if (instruction.kind != Kind::push_fp) return;
    move_sp(-kWordSize);
    if (pushed_fp) return;
    pushed_fp = sp;
    popped_before_push = popped_fp;
  }
};

/// `cfa` and `saved_fp` count from the register that `kind` names.
std::optional<FrameRule> make_rule(RuleKind kind, Offset cfa, std::optional<Offset> saved_fp) {
  const Offset slot = saved_fp ? *saved_fp - cfa : FrameRule::kUnchanged;
  const bool has_good_slot = saved_fp ? slot < -kWordSize && slot >= INT16_MIN : kind == RuleKind::sp_offset;
  if (cfa < kWordSize || cfa > kLargestFrame || cfa % kWordSize != 0 || !has_good_slot) return std::nullopt;
  return FrameRule{.offset = static_cast<std::int32_t>(cfa), .fp_slot = static_cast<std::int16_t>(slot), .kind = kind};
}

/// For a path that is about to return.
std::optional<FrameRule> rule_from_epilogue(const Path& path) {
  if (!path.sp || !path.is_aligned(*path.sp + kWordSize)) return std::nullopt;
  return make_rule(path.counts_from_fp ? RuleKind::fp_offset : RuleKind::sp_offset, *path.sp + kWordSize,
                   path.popped_fp);
}

/// For a path that began with the return address on top of the stack.
std::optional<FrameRule> rule_from_prologue(const Path& path) {
  const std::optional<Offset> base = path.sp ? path.sp : path.fp;
  if (!base || path.counts_from_fp) return std::nullopt;
  return make_rule(path.sp ? RuleKind::sp_offset : RuleKind::fp_offset, kWordSize - *base,
                   path.pushed_fp ? std::optional(*path.pushed_fp - *base) : std::nullopt);
}

bool is_call(Kind kind) { return kind == Kind::call || kind == Kind::indirect_call; }

bool ends_path(Kind kind) {
  return kind == Kind::trap || kind == Kind::ret || kind == Kind::jump || kind == Kind::indirect_jump ||
         kind == Kind::table_jump;
}

class CodeAnalysis {
 public:
  explicit CodeAnalysis(Memory& code) : code_(code) {}

  FrameRule rule_at(Address pc, bool interrupted, Address entry) {
    if (!interrupted && (ends_with_thread_start(code_.at<std::uint64_t>(pc - kWord)) || is_in_entry_code(pc, entry))) {
      return {.kind = RuleKind::root};
    }
    Path start{.pc = pc, .aligned_sp = interrupted ? std::nullopt : std::optional<Offset>(0)};
    auto rule = find_exit(start, 0, true);
    // GCC does not align the stack for a function of the same file that has no need of it.
    if (!rule && !interrupted && ends_with_returning_call(pc)) start.aligned_sp.reset();
    if (!rule) rule = find_exit(start, 2, true);
    budget_ = kMostInstructions;
    if (!rule) rule = find_prologue(pc, interrupted);
    return rule.value_or(FrameRule{.kind = RuleKind::no_cfi});
  }

 private:
  Instruction instruction_at(Address pc) {
    if (budget_ == 0) return {};
    --budget_;
    Instruction instruction = decode_instruction(code_.at<InstructionBytes>(pc));
    if (instruction.kind == Kind::indirect_jump && ends_with_sum_of_registers(code_.at<std::uint32_t>(pc - 4))) {
      instruction.kind = Kind::table_jump;
    }
    return instruction;
  }

  /// The entry code has no return, and may run straight on into the function that it calls.
  bool is_in_entry_code(Address returns_to, Address entry) {
    constexpr Address kLongestEntryCode = 128;
    Address callee = 0;
    for (Address at = entry; at < returns_to && returns_to - entry < kLongestEntryCode && at != callee;) {
      const Instruction instruction = instruction_at(at);
      at += instruction.length;
      if (ends_path(instruction.kind) || instruction.kind == Kind::padding) break;
      if (at == returns_to) return true;
      if (instruction.kind == Kind::call) callee = at + instruction.amount;
    }
    return false;
  }

  /// Shows `visit` each instruction that can be reached, with the path up to it, until that returns a rule.
  /// Direct calls may be misaligned if they are seen to return, down to `call_levels`.
  template <class Visit>
  std::optional<FrameRule> explore(const Path& start, int call_levels, Visit visit) {
    std::array<Path, kMostPaths> paths;
    std::size_t count = 0;
    const auto add = [&](Path path, Offset distance) {
      path.pc += static_cast<Address>(distance);
      const auto is_same = [&](const Path& known) { return known.pc == path.pc && known.sp == path.sp; };
      if (count < paths.size() && std::none_of(paths.data(), paths.data() + count, is_same)) paths[count++] = path;
    };
    add(start, 0);
    for (std::size_t next = 0; next < count; ++next) {
      for (Path path = paths[next];;) {
        const Instruction instruction = instruction_at(path.pc);
        const Address end = path.pc + instruction.length;
        if (is_call(instruction.kind) && path.sp &&
            !(instruction.kind == Kind::call && returns(end + instruction.amount, call_levels))) {
          if (!path.is_aligned(*path.sp)) break;
          path.aligned_sp = path.sp;
          path.in_switch = false;
        }
        if (const auto rule = visit(path, instruction)) return rule;
        path.pc = end;
        path.apply(instruction);
        if (instruction.kind == Kind::jump || instruction.kind == Kind::branch) add(path, instruction.amount);
        // What follows a jump by a table is most often one of its cases.
        if (call_levels > 0 && instruction.kind == Kind::table_jump) add(path, 0);
        if (ends_path(instruction.kind)) break;
      }
    }
    return std::nullopt;
  }

  std::optional<FrameRule> find_exit(const Path& start, int call_levels, bool by_tail_call_too) {
    std::optional<FrameRule> by_tail_call;
    const auto by_return = explore(start, call_levels, [&](const Path& path, const Instruction& instruction) {
      if (instruction.kind == Kind::indirect_jump && !path.in_switch && by_tail_call_too && !by_tail_call) {
        by_tail_call = rule_from_epilogue(path);
      }
      return instruction.kind == Kind::ret ? rule_from_epilogue(path) : std::nullopt;
    });
    return by_return ? by_return : by_tail_call;
  }

  bool returns(Address function, int call_levels) {
    return call_levels > 0 && find_exit({.pc = function}, call_levels - 1, false) ==
                                  FrameRule{.offset = kWordSize, .kind = RuleKind::sp_offset};
  }

  bool ends_with_returning_call(Address end) {
    constexpr Address kCallSize = 5;
    const Instruction call = instruction_at(end - kCallSize);
    return call.kind == Kind::call && call.length == kCallSize && returns(end + call.amount, 2);
  }

  /// A jump table is not followed. Its cases have the frame that the jump has.
  std::optional<FrameRule> follow_prologue(Address start, Address pc, bool interrupted) {
    std::optional<FrameRule> at_switch;
    const auto rule =
        explore({.pc = start, .aligned_sp = kWordSize}, 0, [&](const Path& path, const Instruction& next) {
          const bool switches = next.kind == Kind::table_jump || (next.kind == Kind::indirect_jump && path.in_switch);
          if (switches && !at_switch && path.is_aligned(path.sp.value_or(kWordSize)))
            at_switch = rule_from_prologue(path);
          const bool arrived = interrupted ? path.pc == pc : is_call(next.kind) && path.pc + next.length == pc;
          return arrived ? rule_from_prologue(path) : std::nullopt;
        });
    return rule ? rule : at_switch;
  }

  /// Tries each instruction that is the first of its block to grow the stack, nearest first. Decoding that starts in
  /// the middle of an instruction falls into step after a few.
  std::optional<FrameRule> find_prologue(Address pc, bool interrupted) {
    constexpr Address kStretch = 1024;
    constexpr Address kLeadIn = 96;
    for (Address end = pc; pc - end < kFarthestPrologue && end > kStretch + kLeadIn; end -= kStretch) {
      std::array<Address, kStretch> starts;
      std::size_t count = 0;
      bool has_grown = true;
      bool in_zeroes = false;  // Between sections. An odd number would swallow the start of the next instruction.
      for (Address at = end - kStretch - kLeadIn; at < end;) {
        in_zeroes = code_.byte_at(at) == 0 && (in_zeroes || code_.byte_at(at + 1) == 0);
        const Instruction instruction = in_zeroes ? Instruction{} : instruction_at(at);
        const bool grows =
            instruction.kind == Kind::push_fp || (instruction.kind == Kind::move_sp && instruction.amount < 0);
        if (grows && !std::exchange(has_grown, true) && at >= end - kStretch) starts[count++] = at;
        if (ends_path(instruction.kind) || is_call(instruction.kind) || instruction.kind == Kind::padding)
          has_grown = false;
        at += instruction.length;
      }
      while (count > 0) {
        if (const auto rule = follow_prologue(starts[--count], pc, interrupted)) return rule;
      }
    }
    return std::nullopt;
  }

  MemoryReader code_;
  std::size_t budget_ = kMostInstructions;
};

}  // namespace

FrameRule infer_rule(Memory& code, Address pc, bool interrupted, Address entry) {
  return CodeAnalysis(code).rule_at(pc, interrupted, entry);
}

}  // namespace stacktap::unwind
