// The stack walk, over any address space.
#pragma once

#include <concepts>
#include <cstddef>

#include "core/unwind/rule_cache.h"

namespace stacktap::unwind {

template <class T>
concept WalkTarget = requires(T target, Address address, Address& word, Registers& registers, FrameInfo info) {
  /// What is known of an instruction, which was interrupted or else is inside a call.
  { target.frame_at(address, bool{}) } -> std::same_as<FrameInfo>;
  { target.read_stack(address, word) } -> std::same_as<bool>;
  /// `unwind::step_uncached` with the table of the module at `address`.
  { target.step_uncached(address, registers) } -> std::same_as<bool>;
  /// Whether a word points just past a call in a module.
  { target.is_return_address(address) } -> std::same_as<bool>;
  /// Whether a stack pointer is the one that the process began with.
  { target.is_first_frame(address) } -> std::same_as<bool>;
  /// From here on, addresses may be junk.
  target.begin_guessing();
  /// Takes each frame, leaf first, with its address and stack pointer.
  target.add(info, address, address);
};

/// Start-up code moves the stack pointer by a word or two, to align it.
[[nodiscard]] constexpr bool is_near(Address sp, Address first_sp) noexcept {
  return sp + 2 * kWord - first_sp <= 4 * kWord;
}

/// Walks of more frames end as truncated. An 8 MB stack holds half as many at most.
inline constexpr std::size_t kMostFramesWalked = 1U << 20U;

template <WalkTarget Target>
class Walk {
 public:
  /// `interrupted` tells whether the pc in `registers` is an instruction about to run, or a return address.
  Walk(Target& target, const Registers& registers, bool interrupted) noexcept
      : target_(target), full_(registers), full_interrupted_(interrupted) {}

  /// Gives the target every frame that can be found, and returns whether the last one was the root.
  [[nodiscard]] bool run() {
    Frame frame{full_.pc(), full_.sp(), full_.fp()};
    bool interrupted = full_interrupted_;
    for (std::size_t depth = 0; depth < kMostFramesWalked; ++depth) {
      // A target may take the frames that need no second thought in a loop of its own.
      if constexpr (requires { target_.follow_known_frames(frame); }) {
        if (!interrupted) depth += target_.follow_known_frames(frame);
      }
      // A return address can lie in the next function, or under the next rule. The byte before it is in the call.
      const Address address = interrupted ? frame.pc : frame.pc - 1;
      const FrameInfo info = target_.frame_at(address, interrupted);
      if (info.rule.kind <= RuleKind::fp_deref) [[likely]] {
        target_.add(info, address, frame.sp);
        if (!step(info.rule, frame, reader()) && !step_to_lower_stack(info.rule, frame)) return false;
        interrupted = false;
        continue;
      }
      // Some coroutine libraries end a stack with a null return address.
      if (info.rule.kind == RuleKind::not_code) return frame.pc == 0 && depth > 0 && !guessed_;
      if (info.rule.kind == RuleKind::managed) {
        if (!walk_managed(frame, std::exchange(interrupted, false))) return false;
        continue;
      }
      target_.add(info, address, frame.sp);
      const Outcome outcome = step_rare(info.rule, frame, interrupted, depth);
      if (outcome != Outcome::stepped) return outcome == Outcome::root;
      interrupted = info.rule.kind == RuleKind::signal;
    }
    return false;
  }

 private:
  static constexpr Address kLargestGuessedFrame = 1U << 20U;
  static constexpr Address kSmallestStack = 1024;
  static constexpr unsigned kMostStackSwitches = 256;

  auto reader() noexcept {
    return [this](Address address, Address& value) { return target_.read_stack(address, value); };
  }

  /// A function that calls on another stack keeps its way back in the frame pointer, and that may lead down.
  [[gnu::always_inline]] bool step_to_lower_stack(FrameRule rule, Frame& frame) {
    if (rule.kind != RuleKind::fp_offset || frame.fp + kSmallestStack > frame.sp) [[likely]] {
      return false;
    }
    frame.sp = 0;
    return ++stack_switches_ <= kMostStackSwitches && step(rule, frame, reader());
  }

  [[gnu::noinline]] Outcome step_rare(FrameRule rule, Frame& frame, bool interrupted, std::size_t depth) {
    const RuleKind kind = rule.kind;
    if (kind == RuleKind::root) return Outcome::root;
    if (kind == RuleKind::no_cfi || kind == RuleKind::generated) return guess(kind, frame, interrupted, depth);
    if (kind == RuleKind::runtime) return step_in_runtime(rule, frame, interrupted);
    if (kHasLinkRegister && kind == RuleKind::link) {
      frame = {link_at(interrupted, depth), frame.sp + static_cast<Address>(rule.offset), frame.fp};
      return frame.pc != 0 ? Outcome::stepped : Outcome::lost;
    }

    const bool stepped = kind == RuleKind::signal ? read_signal_frame(frame.sp, full_, reader())
                                                  : step_complex(frame, interrupted, depth);
    // These steps may go down, to another stack. Counting those ends any cycle.
    if (!stepped || (full_.sp() <= frame.sp && ++stack_switches_ > kMostStackSwitches)) return Outcome::lost;
    full_depth_ = depth + 1;
    full_interrupted_ = kind == RuleKind::signal;
    frame = {full_.pc(), full_.sp(), full_.fp()};
    return Outcome::stepped;
  }

  /// A target that gives such a rule has this step too, for the frame that it was last asked about.
  Outcome step_in_runtime(FrameRule rule, Frame& frame, bool interrupted) {
    if constexpr (requires { target_.step_in_runtime(rule, frame, interrupted); }) {
      const Address own_sp = frame.sp;
      const Outcome outcome = target_.step_in_runtime(rule, frame, interrupted);
      if (frame.sp > own_sp || ++stack_switches_ <= kMostStackSwitches) return outcome;
    }
    return Outcome::lost;
  }

  /// A target that gives such a rule adds the frames itself, and returns whether it has reached their native caller.
  bool walk_managed(Frame& frame, bool interrupted) {
    if constexpr (requires { target_.walk_managed(frame, interrupted); }) {
      return target_.walk_managed(frame, interrupted);
    }
    return false;
  }

  /// Rules keep three registers only. A complex frame may need any, so libunwind catches up from where all were known.
  bool step_complex(const Frame& frame, bool interrupted, std::size_t depth) {
    for (; full_depth_ < depth; ++full_depth_, full_interrupted_ = false) {
      if (!target_.step_uncached(full_.pc() - (full_interrupted_ ? 0 : 1), full_)) break;
    }
    if (full_depth_ != depth) full_ = Registers::of_frame(frame.pc, frame.sp, frame.fp);
    return target_.step_uncached(frame.pc - (interrupted ? 0 : 1), full_);
  }

  Outcome guess(RuleKind kind, Frame& frame, bool interrupted, std::size_t depth) {
    if (target_.is_first_frame(frame.sp)) return Outcome::root;  // The dynamic loader's entry has no CFI.
    guessed_ = true;
    target_.begin_guessing();

    // A linker's stub, the C runtime's start files and the parent's side of `clone` have pushed nothing.
    Address top = 0;
    if constexpr (kHasLinkRegister) {
      if (kind == RuleKind::no_cfi && guess_by_link(frame, link_at(interrupted, depth))) return Outcome::stepped;
    } else if (kind == RuleKind::no_cfi && interrupted && target_.read_stack(frame.sp, top) &&
               target_.is_return_address(top)) {
      frame = {top, frame.sp + kWord, frame.fp};
      return Outcome::stepped;
    }
    // A chain of frame pointers ends in a null one, as Go's do.
    if (frame.fp == 0) return depth > 0 && chain_end_ == depth ? Outcome::root : Outcome::lost;
    chain_end_ = depth + 1;
    const bool plausible = frame.fp - frame.sp < kLargestGuessedFrame;
    if (!plausible || !step(kFramePointerRule, frame, reader())) return Outcome::lost;
    if constexpr (kHasLinkRegister) find_stack_pointer(frame, kLargestGuessedFrame);
    return Outcome::stepped;
  }

  /// 0 if it is not known. Only a frame that was interrupted still has it.
  [[nodiscard]] Address link_at(bool interrupted, std::size_t depth) const noexcept {
    const bool is_known = interrupted && depth == full_depth_ && (full_.known >> Registers::kReturnAddress & 1U) != 0;
    return is_known ? without_signature(full_.values[Registers::kReturnAddress]) : 0;
  }

  /// For code that has not made a frame record, such as a linker's stub or most of the vDSO.
  bool guess_by_link(Frame& frame, Address link) {
    constexpr Address kLargestLeaf = 512;
    Address saved = 0;
    if (link == 0 || !target_.is_return_address(link)) return false;
    if (frame.fp >= frame.sp && target_.read_stack(frame.fp + kWord, saved) && without_signature(saved) == link)
      return false;
    frame.pc = link;
    find_stack_pointer(frame, kLargestLeaf);
    return true;
  }

  /// A frame record may lie anywhere in its frame, so a guess leaves the caller's stack pointer too low, by up to
  /// `most`. The caller's own rule says how far that is from its frame pointer.
  void find_stack_pointer(Frame& caller, Address most) {
    const FrameRule rule = target_.frame_at(caller.pc - 1, false).rule;
    if (rule.kind != RuleKind::sp_offset || !has_frame_record(rule)) return;
    const Address sp = caller.fp - static_cast<Address>(rule.fp_slot) - static_cast<Address>(rule.offset);
    if (sp - caller.sp <= most) caller.sp = sp;
  }

  Target& target_;
  Registers full_;  ///< All that is known of the registers at `full_depth_`.
  std::size_t full_depth_ = 0;
  bool full_interrupted_;
  bool guessed_ = false;
  std::size_t chain_end_ = 0;  ///< The depth that the latest step by frame pointer led to.
  unsigned stack_switches_ = 0;
};

}  // namespace stacktap::unwind
