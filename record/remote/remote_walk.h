// Walks the stack of a thread of another process.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/store/records.h"
#include "core/unwind/rule.h"
#include "record/remote/remote_code.h"
#include "record/remote/remote_process.h"
#include "report/model/snapshot.h"

namespace stacktap {

struct RemoteFrame {
  Address address;  ///< Inside the call, for a caller.
  RemoteModule* module;
  unwind::FrameRule rule;
  Address sp;  ///< A caller's return address is just below it.

  // A frame that a runtime has named has no module. Only `RuleSources::all` gives such frames.
  std::shared_ptr<const report::NamedFunction> function;
  std::uint32_t line = 0;
  bool inlined = false;  ///< Into the next frame.
};

struct RemoteStack {
  std::vector<RemoteFrame> frames;  ///< Leaf first.
  bool rooted = false;
  std::optional<store::Loss> loss;  ///< Why frames of a runtime are missing.
  std::string unknown_runtime;      ///< The name and version of one that it runs, and that has no walker.
};

class RemoteWalker {
 public:
  explicit RemoteWalker(RemoteProcess& process, RuleSources sources = RuleSources::all)
      : process_(process), code_(process, sources) {}

  /// Of a thread that is stopped.
  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers);

  /// Over a `copy` of the stack that was taken earlier, and that fails to read anything else. `chain` is the user part
  /// of perf's call chain, from the pc on. Without it, a stack ends where the copy does or Go switches stacks.
  [[nodiscard]] RemoteStack walk_sample(const unwind::Registers& registers, unwind::Memory& copy,
                                        std::span<const Address> chain = {});

  /// From the two registers that the kernel shows of a sleeping thread. Where a frame needs the frame pointer and no
  /// callee has saved it, it is searched for on the stack.
  [[nodiscard]] RemoteStack walk_sleeper(Address pc, Address sp);

 private:
  class Target;

  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers, unwind::Memory& stack, bool interrupted);
  [[nodiscard]] std::optional<RemoteStack> walk_on_by_search(const RemoteFrame& frame, bool interrupted,
                                                             unwind::Memory& stack);
  [[nodiscard]] std::optional<Address> find_frame_pointer(Address returns_to);

  RemoteProcess& process_;
  RemoteCode code_;
};

}  // namespace stacktap
