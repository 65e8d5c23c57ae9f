#include "record/remote/remote_walk.h"

#include "core/arch/native/code_patterns.h"
#include "core/unwind/walk.h"
#include "record/remote/call_chain.h"
#include "record/remote/remote_jvm.h"
#include "record/remote/signal_return.h"

namespace stacktap {

using unwind::FrameInfo;
using unwind::RuleKind;

/// A copy of a stack, and for all else the process as it is now.
class CopyThenLive final : public unwind::Memory {
 public:
  CopyThenLive(unwind::Memory& copy, const Fd& memory) : copy_(copy), live_(memory) {}
  virtual ~CopyThenLive() = default;

  bool read(Address address, Address& value) override {
    return copy_.read(address, value) || live_.read(address, value);
  }

 private:
  unwind::Memory& copy_;
  RemoteMemory live_;
};

class RemoteWalker::Target {
 public:
  /// `is_sample` says that the thread has run on since `memory` was copied.
  Target(RemoteWalker& walker, const unwind::Registers& leaf, unwind::Memory& memory, bool is_sample)
      : process_(walker.process_),
        code_(walker.code_),
        jvm_(walker.jvm_.get()),
        leaf_(leaf),
        memory_(&memory),
        is_sample_(is_sample) {}

  RemoteStack walk(bool interrupted) && {
    // A null return address, which marks a root, is just what a wrong rule would find.
    stack_.rooted = unwind::Walk(*this, leaf_, interrupted).run() && !doubts_next_;
    return std::move(stack_);
  }

  /// As the agent walks: code without CFI is taken to keep a frame pointer. Junk there can look like a root, so only
  /// one that CFI states counts.
  RemoteStack walk_without_inference() && {
    infers_ = false;
    stack_.rooted = unwind::Walk(*this, leaf_, true).run() && !stack_.frames.empty() &&
                    stack_.frames.back().rule.kind == RuleKind::root;
    return std::move(stack_);
  }

  FrameInfo frame_at(Address address, bool interrupted) {
    if (is_java_code(address)) return {{.kind = RuleKind::managed}};
    if (!mapping_.contains(address) && !find_mapping(address)) return {{.kind = RuleKind::not_code}};
    if (module_ == nullptr) {
      if (jvm_ != nullptr && !jvm_->find()) stack_.unknown_runtime = jvm_->unknown_version();
      if (is_java_code(address)) return {{.kind = RuleKind::managed}};
      RemoteMemory generated_code(process_.memory_file());
      facts_ = {.rule = {.kind = is_signal_return(generated_code, address, interrupted) ? RuleKind::signal
                                                                                        : RuleKind::generated}};
    } else {
      facts_ = infers_ ? code_.facts_at(*module_, address, interrupted)
                       : code_.stated_facts_at(*module_, address, interrupted);
      stack_.has_inferred_rule = stack_.has_inferred_rule || facts_.is_inferred;
      if (doubts_next_ && !facts_.can_be_returned_to) return {{.kind = RuleKind::not_code}};
    }
    doubts_next_ = facts_.is_inferred && facts_.rule.kind != RuleKind::root;
    return {facts_.rule};
  }

  bool read_stack(Address address, Address& value) { return memory_->read(address, value); }

  bool step_uncached(Address address, unwind::Registers& registers) {
    RemoteModule* module = process_.module_at(address);
    return module != nullptr && unwind::step_uncached(module->unwind_table(address), address, registers, *memory_);
  }

  unwind::Outcome step_in_runtime(unwind::FrameRule rule, unwind::Frame& frame, bool interrupted) {
    const std::size_t depth = stack_.frames.size();
    runtimes::Step step{rule, interrupted, depth > 1 ? stack_.frames[depth - 2].address : 0, leaf_, *memory_};
    const unwind::Frame own = frame;
    const unwind::Outcome outcome = facts_.runtime->step(step, frame);
    return outcome == unwind::Outcome::lost && is_sample_ && !late_ ? step_late(step, frame = own) : outcome;
  }

  bool walk_managed(unwind::Frame& frame, bool interrupted) {
    const auto result = jvm_->walk(leaf_, *memory_, frame, interrupted, stack_.frames);
    doubts_next_ = result.guessed;
    stack_.loss = result.loss;
    return result.left_java;
  }

  bool is_return_address(Address address) { return is_java_code(address) || code_.follows_call(address); }

  [[nodiscard]] bool is_first_frame(Address sp) const { return unwind::is_near(sp, process_.first_frame()); }
  void begin_guessing() {}
  void add(FrameInfo info, Address address, Address sp) { stack_.frames.push_back({address, module_, info.rule, sp}); }

 private:
  [[nodiscard]] bool is_java_code(Address address) const { return jvm_ != nullptr && jvm_->has_code_at(address); }

  bool find_mapping(Address address) {
    const proc::Mapping* mapping = proc::mapping_at(process_.mappings(), address);
    if ((mapping == nullptr || !mapping->executable) && !std::exchange(reloaded_, true)) {
      process_.reload_mappings();
      mapping = proc::mapping_at(process_.mappings(), address);
    }
    if (mapping == nullptr || !mapping->executable) return false;
    mapping_ = {mapping->start, mapping->end};
    module_ = process_.module_at(address);
    return true;
  }

  /// Native code may break the chain of frame pointers, and then its caller's stack can only be read as it is now. That
  /// is of use if it still shows a call of the same function.
  unwind::Outcome step_late(const runtimes::Step& early, unwind::Frame& frame) {
    memory_ = &late_.emplace(*memory_, process_.memory_file());
    runtimes::Step step{early.rule, early.interrupted, early.callee, leaf_, *memory_};
    const bool holds = facts_.runtime->step(step, frame) == unwind::Outcome::stepped && step.native_function != 0 &&
                       code_.may_lead_to(step.native_function, step.callee);
    doubts_next_ = true;
    return holds ? unwind::Outcome::stepped : unwind::Outcome::lost;
  }

  RemoteProcess& process_;
  RemoteCode& code_;
  RemoteJvm* jvm_;
  const unwind::Registers& leaf_;
  unwind::Memory* memory_;
  bool is_sample_;
  std::optional<CopyThenLive> late_;
  RemoteStack stack_;
  unwind::CodeRange mapping_;  ///< These three are of the latest frame.
  RemoteModule* module_ = nullptr;
  CodeFacts facts_;
  bool infers_ = true;
  bool doubts_next_ = false;
  bool reloaded_ = false;
};

bool RemoteWalker::may_have_python(RemoteStack& stack) {
  if (!reads_python_ || stack.frames.empty()) return false;
  const RemoteModule* latest = nullptr;
  for (const RemoteFrame& frame : stack.frames) {
    if (std::exchange(latest, frame.module) == frame.module) continue;
    if (python_.look_in(frame.module) && frame.module == python_.module()) return true;
  }
  if (stack.unknown_runtime.empty()) stack.unknown_runtime = python_.unknown_build();
  return !stack.rooted && python_.build() != nullptr;
}

PythonStack RemoteWalker::read_python(const RemoteStack& stack, bool is_running) {
  return python_.read_stack(stack.frames.front().sp, stack.rooted ? stack.frames.back().sp : 0, is_running);
}

RemoteStack RemoteWalker::with_python(RemoteStack stack) {
  if (may_have_python(stack)) merge_python(*python_.build(), read_python(stack, false), stack);
  return stack;
}

// Code that a runtime has written, such as V8's interpreter, keeps a frame pointer but misleads the inference, which is
// also slow there. So in a process where that is the rule, frame pointers go first.
RemoteStack RemoteWalker::walk_either_way(const unwind::Registers& registers, unwind::Memory& stack, bool is_sample) {
  constexpr int kClearLead = 4;
  const auto by_frame_pointers = [&] { return Target(*this, registers, stack, is_sample).walk_without_inference(); };
  const bool is_settled = lead_of_frame_pointers_ >= kClearLead;
  if (RemoteStack first = is_settled ? by_frame_pointers() : RemoteStack(); first.rooted) return first;
  RemoteStack inferred = Target(*this, registers, stack, is_sample).walk(true);
  if (!inferred.has_inferred_rule || is_settled) return inferred;
  if (inferred.rooted) {
    lead_of_frame_pointers_ = std::max(lead_of_frame_pointers_ - 1, -kClearLead);
    return inferred;
  }
  RemoteStack second = by_frame_pointers();
  lead_of_frame_pointers_ += second.rooted ? 1 : 0;
  return second.rooted ? std::move(second) : std::move(inferred);
}

RemoteStack RemoteWalker::walk(const unwind::Registers& registers) {
  RemoteMemory stack(process_.memory_file());
  return with_python(walk_either_way(registers, stack, false));
}

std::shared_ptr<RemoteJvm> RemoteWalker::jvm_reader(RemoteProcess& process, RuleSources sources) {
  return sources == RuleSources::all ? std::make_shared<RemoteJvm>(process) : nullptr;
}

RemoteStack RemoteWalker::walk(const unwind::Registers& registers, unwind::Memory& stack, bool interrupted) {
  return Target(*this, registers, stack, false).walk(interrupted);
}

std::optional<Address> RemoteWalker::find_frame_pointer(Address returns_to) {
  const proc::Mapping* mapping = proc::mapping_at(process_.mappings(), returns_to);
  RemoteModule* module = mapping != nullptr && mapping->executable ? process_.module_at(returns_to) : nullptr;
  if (module == nullptr) return std::nullopt;
  const CodeFacts& facts = code_.facts_at(*module, returns_to - 1, false);
  if (facts.runtime != nullptr && facts.rule.fp_slot != unwind::FrameRule::kUnchanged) {
    return facts.rule.offset + facts.rule.fp_slot;
  }
  const bool needs_only_fp = facts.runtime != nullptr || facts.rule == unwind::kFramePointerRule;
  return needs_only_fp ? std::optional(CopyWithCallChain::kAnywhere) : std::nullopt;
}

RemoteStack RemoteWalker::walk_sample(const unwind::Registers& registers, unwind::Memory& copy,
                                      std::span<const Address> chain, const PythonOfSample& python) {
  CopyWithCallChain stack(copy, registers.fp(), chain,
                          [this](Address returns_to) { return find_frame_pointer(returns_to); });
  RemoteStack walked = walk_either_way(registers, stack, true);
  if (!may_have_python(walked)) return walked;
  if (python.stopped != nullptr) {
    merge_python(*python_.build(), *python.stopped, walked);
  } else {
    RemoteMemory live(process_.memory_file());
    merge_late_python(*python_.build(), read_python(walked, true), walked, live, python.accepts_late);
  }
  return walked;
}

// A frame pointer points just below its frame's return address. The search skips the function's locals, where those of
// earlier calls may linger, and takes a candidate only if the walk from it reaches the root.
std::optional<RemoteStack> RemoteWalker::walk_on_by_search(const RemoteFrame& frame, bool interrupted,
                                                           unwind::Memory& stack) {
  constexpr Address kLargestDynamicPart = 1U << 20U;
  constexpr int kMostCandidates = 64;
  const Address function = function_at(frame.module->unwind_table(), frame.address).start;
  const Address lowest = frame.sp + unwind::size_of_locals(frame.module->memory().value_at<unwind::Prologue>(function));
  Address returns_to = 0;
  int candidates = 0;
  const bool has_jvm = jvm_ && jvm_->find();
  for (Address fp = lowest; fp < lowest + kLargestDynamicPart && stack.read(fp + unwind::kWord, returns_to);
       fp += unwind::kWord) {
    returns_to = unwind::without_signature(returns_to);
    const bool is_from_java = has_jvm && jvm_->has_code_at(returns_to);
    if (!is_from_java && (!code_.follows_call(returns_to) || code_.calls_another(returns_to, function))) continue;
    RemoteStack rest =
        walk(unwind::Registers::of_frame(frame.address + (interrupted ? 0 : 1), frame.sp, fp), stack, interrupted);
    if (rest.rooted) return rest;
    if (++candidates == kMostCandidates) break;
  }
  return std::nullopt;
}

// The lowest return address on the stack is most often the caller's own, in its frame record. Where the code does not
// tell who that caller is, the walk goes on from that record, and has an unknown frame in the caller's place.
RemoteStack RemoteWalker::walk_above_leaf(const RemoteFrame& leaf, unwind::Memory& stack) {
  constexpr Address kLargestFrame = 1U << 16U;
  constexpr int kMostCandidates = 16;
  const Address sp = leaf.sp + static_cast<Address>(leaf.rule.offset);
  Address saved = 0;
  int candidates = 0;
  for (Address slot = sp; slot < sp + kLargestFrame && candidates < kMostCandidates && stack.read(slot, saved);
       slot += unwind::kWord) {
    saved = unwind::without_signature(saved);
    if (!code_.follows_call(saved)) continue;
    ++candidates;
    const Address returns_to = leaf_callers_.find(leaf.address, sp, slot, saved);
    RemoteStack rest = walk(unwind::Registers::of_frame(returns_to, sp, slot - unwind::kWord), stack, false);
    if (returns_to != 0 && rest.rooted) return rest;

    unwind::Frame next{saved, slot + unwind::kWord, 0};
    if (slot == sp || !stack.read(slot - unwind::kWord, next.fp)) continue;
    const unwind::FrameRule rule = code_.rule_before(saved);
    if (rule.kind == RuleKind::sp_offset && has_frame_record(rule)) {
      next.sp = next.fp - static_cast<Address>(rule.fp_slot) - static_cast<Address>(rule.offset);
    }
    if (next.sp - slot > kLargestFrame) continue;
    rest = walk(unwind::Registers::of_frame(next.pc, next.sp, next.fp), stack, false);
    rest.frames.insert(rest.frames.begin(), {0, nullptr, {.kind = RuleKind::generated}, sp});
    if (rest.rooted) return rest;
  }
  return {};
}

RemoteStack RemoteWalker::walk_sleeper(Address pc, Address sp) { return with_python(walk_native_sleeper(pc, sp)); }

RemoteStack RemoteWalker::walk_native_sleeper(Address pc, Address sp) {
  RemoteMemory stack(process_.memory_file());
  RemoteStack walked = walk(unwind::Registers::of_frame(pc, sp, 0), stack, true);
  if (walked.rooted || walked.frames.empty()) return walked;
  if (walked.frames.size() == 1 && walked.frames.front().rule.kind == RuleKind::link) {
    RemoteStack callers = walk_above_leaf(walked.frames.front(), stack);
    callers.frames.insert(callers.frames.begin(), walked.frames.front());
    return callers;
  }
  const RemoteFrame last = walked.frames.back();
  if (last.rule.kind != RuleKind::fp_offset && last.rule.kind != RuleKind::fp_deref) return walked;
  if (const auto rest = walk_on_by_search(last, walked.frames.size() == 1, stack)) {
    walked.frames.insert(walked.frames.end(), rest->frames.begin() + 1, rest->frames.end());
    walked.rooted = true;
  }
  return walked;
}

}  // namespace stacktap
