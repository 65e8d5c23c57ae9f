#include "record/waits/runtime_waits.h"

namespace stacktap {

// The list of runtimes.
std::vector<RuntimeWaits> runtime_waits_of([[maybe_unused]] RemoteProcess& process) {
  std::vector<RuntimeWaits> runtimes;
  return runtimes;
}

}  // namespace stacktap
