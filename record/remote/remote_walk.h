// Walks the stack of a thread of another process, which must not run meanwhile.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/unwind/rule.h"
#include "record/remote/remote_process.h"

namespace stacktap {

struct RemoteFrame {
  Address address;  ///< Inside the call, for a caller.
  RemoteModule* module;
  unwind::FrameRule rule;
  Address sp;  ///< A caller's return address is just below it.
};

struct RemoteStack {
  std::vector<RemoteFrame> frames;  ///< Leaf first.
  bool rooted = false;
};

class RemoteWalker {
 public:
  explicit RemoteWalker(RemoteProcess& process) : process_(process) {}

  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers);

  /// Over a copy of the stack that was taken earlier.
  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers, unwind::Memory& stack);

  /// From the two registers that the kernel shows of a sleeping thread. Where a frame needs the frame pointer and no
  /// callee has saved it, it is searched for on the stack.
  [[nodiscard]] RemoteStack walk_sleeper(Address pc, Address sp);

 private:
  class Target;

  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers, unwind::Memory& stack, bool interrupted);
  [[nodiscard]] std::optional<RemoteStack> walk_on_by_search(const RemoteFrame& frame, bool interrupted,
                                                             unwind::Memory& stack);

  RemoteProcess& process_;
  std::unordered_map<Address, std::pair<RemoteModule*, unwind::FrameRule>> rules_;
};

}  // namespace stacktap
