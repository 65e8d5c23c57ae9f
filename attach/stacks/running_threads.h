// Takes one sample of each of some threads that are running, whose registers /proc does not show.
#pragma once

#include <functional>
#include <memory>

#include "record/remote/remote_walk.h"
#include "record/waits/thread_look.h"

namespace stacktap {

class RunningThreads {
 public:
  using Walk = std::function<RemoteStack(RemoteWalker&)>;
  /// The Walk is valid during the call.
  using Take = std::function<void(ThreadId, const Walk&)>;

  /// By perf events, which a thread does not notice. Where those are forbidden, by stopping it.
  [[nodiscard]] static std::unique_ptr<RunningThreads> best_way();

  RunningThreads() = default;
  virtual ~RunningThreads() = default;
  RunningThreads(const RunningThreads&) = delete;
  RunningThreads& operator=(const RunningThreads&) = delete;

  /// Hands over the samples that have come of `wanted`, and asks for those of the others. It does not wait.
  virtual void poll(const std::vector<ThreadId>& wanted, const Take& take) = 0;
  /// For the report; may be empty.
  [[nodiscard]] virtual std::string note() const { return ""; }
};

}  // namespace stacktap
