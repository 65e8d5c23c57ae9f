#include "agent/process/io_rings.h"

#include <fcntl.h>

#include <array>
#include <string_view>

#include "agent/process/process.h"
#include "agent/process/session_use.h"
#include "agent/process/threads.h"
#include "agent/sample/thread_setup.h"
#include "core/arch/native/signal_context.h"

namespace stacktap::agent {
namespace {

bool maps_io_ring() noexcept {
  constexpr std::array<std::string_view, 2> kNames{":[io_uring]", "/liburing"};
  std::array<std::size_t, kNames.size()> matched{};  // No name has its first letter again.
  bool found = false;
  std::array<char, 1024> buffer;
  const long maps = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return false;
  for (long size = 0; !found && (size = raw_syscall(SYS_read, maps, buffer.data(), buffer.size())) > 0;) {
    for (long at = 0; at < size && !found; ++at) {
      for (std::size_t i = 0; i < kNames.size(); ++i) {
        if (buffer[at] != kNames[i][matched[i]]) matched[i] = 0;
        if (buffer[at] == kNames[i][matched[i]] && ++matched[i] == kNames[i].size()) found = true;
      }
    }
  }
  raw_syscall(SYS_close, maps);
  return found;
}

}  // namespace

void look_for_io_rings() noexcept {
  if (!kKeepsFirstArgument && !has_io_rings && maps_io_ring()) has_io_rings = true;
}

void expect_io_ring() noexcept {
  if (kKeepsFirstArgument) return;
  has_io_rings = true;
  if (!is_active()) return;
  const SignalsBlocked blocked;
  const SessionUse use;
  if (!use) return;
  for_each_thread([&](ThreadState& thread) {
    if (thread.timer != kNoTimer && !thread.cpu.user_time_only) retarget(thread, *use);
  });
}

}  // namespace stacktap::agent
