#include "attach/inject/remote_walk.h"

#include "agent/unwind/walk.h"
#include "agent/unwind/x86_64/code_patterns.h"
#include "attach/inject/x86_64/signal_return.h"

namespace stacktap {

using unwind::FrameInfo;
using unwind::RuleKind;

class RemoteWalker::Target {
 public:
  Target(RemoteWalker& walker, RemoteStack& stack)
      : process_(walker.process_), rules_(walker.rules_), stack_(stack), memory_(process_.memory_file()) {}

  FrameInfo frame_at(Address address, bool interrupted) {
    if (!is_code(address) && !std::exchange(reloaded_, true)) process_.reload_mappings();
    if (!is_code(address)) return {{.kind = RuleKind::not_code}};
    module_ = process_.module_at(address);
    if (is_signal_return(module_ != nullptr ? module_->memory() : memory_, address, interrupted)) {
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

  bool is_return_address(Address address) {
    return is_code(address) && unwind::ends_with_call(memory_.value_at<std::uint64_t>(address - sizeof(std::uint64_t)));
  }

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
  RemoteMemory memory_;
  RemoteModule* module_ = nullptr;
  bool reloaded_ = false;
};

RemoteStack RemoteWalker::walk(const unwind::Registers& registers) {
  RemoteStack stack;
  Target target(*this, stack);
  stack.rooted = unwind::Walk(target, registers, true).run();
  return stack;
}

}  // namespace stacktap
