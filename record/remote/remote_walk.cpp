#include "record/remote/remote_walk.h"

#include "core/arch/x86_64/code_patterns.h"
#include "core/unwind/walk.h"
#include "record/remote/signal_return.h"

namespace stacktap {

using unwind::FrameInfo;
using unwind::RuleKind;

namespace {

bool follows_call(RemoteProcess& process, Address address) {
  const proc::Mapping* mapping = proc::mapping_at(process.mappings(), address);
  RemoteModule* module = mapping != nullptr && mapping->executable ? process.module_at(address) : nullptr;
  return module != nullptr &&
         unwind::ends_with_call(module->memory().value_at<std::uint64_t>(address - sizeof(std::uint64_t)));
}

/// Whether the call before `address` is known not to lead to `callee`, directly or by a jump from what it calls.
bool calls_another(RemoteProcess& process, Address address, Address callee) {
  constexpr std::size_t kMostBytes = 1U << 16U;
  RemoteModule& module = *process.module_at(address);
  const Address target =
      unwind::direct_call_target(module.memory().value_at<std::uint64_t>(address - unwind::kWord), address);
  if (target == 0 || target == callee) return false;
  const unwind::CodeRange called = function_at(module.unwind_table(), target);
  if (called.start != target) return false;  // A PLT stub.
  std::vector<std::uint8_t> code(std::min<std::size_t>(called.end - called.start, kMostBytes));
  module.memory().read_bytes(target, code.data(), code.size());
  return !unwind::may_jump_out(code);
}

}  // namespace

class RemoteWalker::Target {
 public:
  Target(RemoteWalker& walker, RemoteStack& stack, unwind::Memory& memory)
      : process_(walker.process_), rules_(walker.rules_), stack_(stack), memory_(memory) {}

  FrameInfo frame_at(Address address, bool interrupted) {
    if (!is_code(address) && !std::exchange(reloaded_, true)) process_.reload_mappings();
    if (!is_code(address)) return {{.kind = RuleKind::not_code}};
    module_ = process_.module_at(address);
    RemoteMemory generated_code(process_.memory_file());
    if (is_signal_return(module_ != nullptr ? module_->memory() : generated_code, address, interrupted)) {
      return {{.kind = RuleKind::signal}};
    }
    if (module_ == nullptr) return {{.kind = RuleKind::generated}};
    auto& [module, rule] = rules_[address];
    if (module != module_) rule = derive_rule(module_->unwind_table(), address).value_or(unwind::FrameRule{});
    module = module_;
    return {rule};
  }

  bool read_stack(Address address, Address& value) { return memory_.read(address, value); }

  bool step_uncached(Address address, unwind::Registers& registers) {
    RemoteModule* module = process_.module_at(address);
    return module != nullptr && unwind::step_uncached(module->unwind_table(), address, registers, memory_);
  }

  bool is_return_address(Address address) { return follows_call(process_, address); }

  [[nodiscard]] bool is_first_frame(Address sp) const { return unwind::is_near(sp, process_.first_frame()); }
  void begin_guessing() {}
  void add(FrameInfo info, Address address, Address sp) { stack_.frames.push_back({address, module_, info.rule, sp}); }

 private:
  [[nodiscard]] bool is_code(Address address) const {
    const proc::Mapping* mapping = proc::mapping_at(process_.mappings(), address);
    return mapping != nullptr && mapping->executable;
  }

  RemoteProcess& process_;
  decltype(RemoteWalker::rules_)& rules_;
  RemoteStack& stack_;
  unwind::Memory& memory_;
  RemoteModule* module_ = nullptr;
  bool reloaded_ = false;
};

RemoteStack RemoteWalker::walk(const unwind::Registers& registers, unwind::Memory& stack, bool interrupted) {
  RemoteStack walked;
  Target target(*this, walked, stack);
  walked.rooted = unwind::Walk(target, registers, interrupted).run();
  return walked;
}

RemoteStack RemoteWalker::walk(const unwind::Registers& registers, unwind::Memory& stack) {
  return walk(registers, stack, true);
}

RemoteStack RemoteWalker::walk(const unwind::Registers& registers) {
  RemoteMemory stack(process_.memory_file());
  return walk(registers, stack, true);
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
  for (Address fp = lowest; fp < lowest + kLargestDynamicPart && stack.read(fp + unwind::kWord, returns_to);
       fp += unwind::kWord) {
    if (!follows_call(process_, returns_to) || calls_another(process_, returns_to, function)) continue;
    RemoteStack rest =
        walk(unwind::Registers::of_frame(frame.address + (interrupted ? 0 : 1), frame.sp, fp), stack, interrupted);
    if (rest.rooted) return rest;
    if (++candidates == kMostCandidates) break;
  }
  return std::nullopt;
}

RemoteStack RemoteWalker::walk_sleeper(Address pc, Address sp) {
  RemoteMemory stack(process_.memory_file());
  RemoteStack walked = walk(unwind::Registers::of_frame(pc, sp, 0), stack, true);
  if (walked.rooted || walked.frames.empty()) return walked;
  const RemoteFrame last = walked.frames.back();
  if (last.rule.kind != RuleKind::fp_offset && last.rule.kind != RuleKind::fp_deref) return walked;
  if (const auto rest = walk_on_by_search(last, walked.frames.size() == 1, stack)) {
    walked.frames.insert(walked.frames.end(), rest->frames.begin() + 1, rest->frames.end());
    walked.rooted = true;
  }
  return walked;
}

}  // namespace stacktap
