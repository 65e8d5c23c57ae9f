#include "record/processes/exit_status.h"

#include <sys/ioctl.h>

#include <array>
#include <cstdint>

#include "record/system/procfs.h"

namespace stacktap {
namespace {

/// The first version of the kernel's `pidfd_info`, which older headers lack.
struct PidfdInfo {
  std::uint64_t mask;
  std::uint64_t cgroup;
  std::array<std::uint32_t, 11> ids;
  std::int32_t exit_code;
};
static_assert(sizeof(PidfdInfo) == 64);
constexpr std::uint64_t kInfoExit = 1U << 3U;
constexpr unsigned long kGetInfo = _IOWR(0xff, 11, PidfdInfo);

}  // namespace

std::optional<int> exit_status_of(const Fd& pidfd, pid_t pid) {
  constexpr int kStateField = 3;
  constexpr int kWaitsField = 35;
  constexpr int kExitCodeField = 52;
  // In this order, one of the two answers even if the process is reaped in between.
  const std::string stat = proc::read(pid, "stat");
  PidfdInfo info{.mask = kInfoExit};
  if (ioctl(pidfd.get(), kGetInfo, &info) == 0 && (info.mask & kInfoExit) != 0) return info.exit_code;
  // A reader who may not trace the process gets 0 in both fields.
  const auto status = static_cast<int>(proc::stat_number(stat, kExitCodeField));
  const bool is_told = status != 0 || proc::stat_number(stat, kWaitsField) != 0;
  return proc::stat_field(stat, kStateField) == "Z" && is_told ? std::optional(status) : std::nullopt;
}

}  // namespace stacktap
