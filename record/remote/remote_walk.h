// Walks the stack of a thread of another process.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/store/records.h"
#include "core/unwind/rule.h"
#include "record/remote/leaf_caller.h"
#include "record/remote/remote_code.h"
#include "record/remote/remote_process.h"
#include "record/remote/remote_python.h"
#include "report/model/snapshot.h"

namespace stacktap {

struct RemoteFrame {
  Address address;  ///< Inside the call, for a caller.
  RemoteModule* module;
  unwind::FrameRule rule;
  Address sp;  ///< The CFA of the frame before.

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
  bool has_inferred_rule = false;
};

/// Python's frames lie in the heap, which a sample does not copy.
struct PythonOfSample {
  const PythonStack* stopped = nullptr;  ///< As read while the thread stood still. Without it, they are read now,
  LateFrames accepts_late;               ///< and used if this is empty or agrees.
};
class RemoteJvm;

class RemoteWalker {
 public:
  explicit RemoteWalker(RemoteProcess& process, RuleSources sources = RuleSources::all)
      : process_(process), code_(process, sources), reads_python_(sources == RuleSources::all) {}

  /// Of a thread that is stopped.
  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers);

  /// Over a `copy` of the stack that was taken earlier, and that fails to read anything else. `chain` is the user part
  /// of perf's call chain, from the pc on. Without it, a stack ends where the copy does or Go switches stacks.
  [[nodiscard]] RemoteStack walk_sample(const unwind::Registers& registers, unwind::Memory& copy,
                                        std::span<const Address> chain = {}, const PythonOfSample& python = {});

  /// From the two registers that the kernel shows of a sleeping thread. Where a frame needs the frame pointer and no
  /// callee has saved it, it is searched for on the stack.
  [[nodiscard]] RemoteStack walk_sleeper(Address pc, Address sp);

  /// As far as the walks so far have met it.
  [[nodiscard]] const RemotePython& python() const { return python_; }
  /// For a process whose heap is none of the user's business.
  void leave_out_python() { reads_python_ = false; }

 private:
  class Target;

  [[nodiscard]] RemoteStack walk_native_sleeper(Address pc, Address sp);
  [[nodiscard]] RemoteStack walk_above_leaf(const RemoteFrame& leaf, unwind::Memory& stack);
  [[nodiscard]] bool may_have_python(RemoteStack& stack);
  [[nodiscard]] PythonStack read_python(const RemoteStack& stack, bool is_running);
  [[nodiscard]] RemoteStack with_python(RemoteStack stack);
  /// Null unless `sources` allow a runtime's frames.
  [[nodiscard]] static std::shared_ptr<RemoteJvm> jvm_reader(RemoteProcess& process, RuleSources sources);

  [[nodiscard]] RemoteStack walk(const unwind::Registers& registers, unwind::Memory& stack, bool interrupted);
  [[nodiscard]] RemoteStack walk_either_way(const unwind::Registers& registers, unwind::Memory& stack, bool is_sample);
  [[nodiscard]] std::optional<RemoteStack> walk_on_by_search(const RemoteFrame& frame, bool interrupted,
                                                             unwind::Memory& stack);
  [[nodiscard]] std::optional<Address> find_frame_pointer(Address returns_to);

  RemoteProcess& process_;
  RemoteCode code_;
  LeafCallers leaf_callers_{process_, code_};
  RemotePython python_{process_};
  bool reads_python_;
  int lead_of_frame_pointers_ = 0;  ///< The walks that only they have rooted, less those that inferred rules have.
  std::shared_ptr<RemoteJvm> jvm_ = jvm_reader(process_, code_.sources());
};

}  // namespace stacktap
