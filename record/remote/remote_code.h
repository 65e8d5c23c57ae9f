// What the code of another process says about the frames that run it.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "core/runtimes/runtime.h"
#include "record/remote/remote_process.h"

namespace stacktap {

/// Where rules may come from.
enum class RuleSources : std::uint8_t {
  cfi,  ///< For those who must be sure of each frame.
  all,  ///< Also a runtime's tables, and the instructions themselves.
};

struct CodeFacts {
  RemoteModule* module = nullptr;
  unwind::FrameRule rule;
  runtimes::Runtime* runtime = nullptr;  ///< If the rule is one of its own.
  bool is_inferred = false;              ///< The rule comes from instructions, and may be wrong.
  bool can_be_returned_to = false;       ///< A call, or the kernel's frame for a signal, leads back to the next byte.
};

/// Keeps all that it finds out.
class RemoteCode {
 public:
  RemoteCode(RemoteProcess& process, RuleSources sources) : process_(process), sources_(sources) {}

  /// `address` is an instruction about to run if `interrupted`, and else the byte before a return address.
  [[nodiscard]] const CodeFacts& facts_at(RemoteModule& module, Address address, bool interrupted);
  /// The same, but never with a rule from instructions.
  [[nodiscard]] const CodeFacts& stated_facts_at(RemoteModule& module, Address address, bool interrupted);

  [[nodiscard]] RuleSources sources() const { return sources_; }

  /// The rule of the frame that a return to `address` enters. It is `not_code` outside every module, where any address
  /// may be once a walk has read the mappings again.
  [[nodiscard]] unwind::FrameRule rule_before(Address address);

  [[nodiscard]] bool follows_call(Address address);

  /// Whether the call before `address` is known not to lead to `callee`, directly or by a jump from what it calls.
  [[nodiscard]] bool calls_another(Address address, Address callee);

  /// Whether a call of `function` can lead to `address` with no frame between them. True where the code does not tell.
  [[nodiscard]] bool may_lead_to(Address function, Address address);

 private:
  [[nodiscard]] runtimes::Runtime* runtime_of(RemoteModule& module);
  [[nodiscard]] bool may_jump_to(Address function, Address address, int jumps);

  RemoteProcess& process_;
  RuleSources sources_;
  std::unordered_map<Address, CodeFacts> facts_;
  std::unordered_map<Address, CodeFacts> inferred_facts_;
  std::map<RemoteModule*, std::shared_ptr<runtimes::Runtime>> runtimes_;
  std::map<std::pair<Address, Address>, bool> leads_to_;
};

}  // namespace stacktap
