#include "record/waits/runtime_waits.h"

#include "record/remote/remote_python.h"

namespace stacktap {
namespace {

/// A thread that wants the GIL wakes every few milliseconds to ask for it, but never gives up.
RuntimeWaits gil_waits(RemoteProcess& process, std::shared_ptr<const RemotePython> python) {
  return [&process, python = std::move(python)](const FutexSleeper& sleeper) -> std::optional<RuntimeWait> {
    const std::optional<Address> holder = python->holder_of_gil_at(sleeper.call.arguments[0]);
    if (!holder) return std::nullopt;
    RemoteMemory memory(process.memory_file());
    const pid_t tid = *holder == 0 ? 0 : tid_of_pthread(*holder, memory);
    return RuntimeWait{"the GIL", tid == sleeper.inner_tid ? 0 : tid};
  };
}

}  // namespace

std::vector<RuntimeWaits> runtime_waits_of(RemoteProcess& process) {
  std::vector<RuntimeWaits> runtimes;
  if (auto python = std::make_shared<RemotePython>(process); python->look_in_all_modules())
    runtimes.push_back(gil_waits(process, std::move(python)));
  return runtimes;
}

}  // namespace stacktap
