#include "record/waits/call_waits.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>

#include "core/arch/native/system_calls.h"
#include "record/system/target.h"
#include "record/waits/file_locks.h"
#include "record/waits/words.h"

namespace stacktap {
namespace {

constexpr std::size_t kMostListed = 3;

/// `a, b, c and 2 more`.
template <class Item, class Describe>
std::string list_some(const std::vector<Item>& items, Describe describe) {
  std::string text;
  for (const Item& item : std::span(items).first(std::min(items.size(), kMostListed)))
    text += (text.empty() ? "" : ", ") + describe(item);
  return items.size() > kMostListed ? fmt::format("{} and {} more", text, items.size() - kMostListed) : text;
}

std::string list_processes(const std::vector<pid_t>& pids) {
  return pids.empty() ? "" : (pids.size() == 1 ? "process " : "processes ") + list_some(pids, describe_process);
}

void set_holders(ThreadLook& look, std::vector<pid_t> pids) {
  look.wait.holder = pids.size() == 1 ? pids.front() : 0;
  look.wait.holder_text = list_processes(pids);
  look.holding_processes = std::move(pids);
}

Descriptor first_argument(const ThreadLook& look) {
  return {look.thread.tid, static_cast<int>(look.call->arguments[0])};
}

bool writes(long call) {
  return call == SYS_write || call == SYS_writev || call == SYS_sendto || call == SYS_sendmsg || call == SYS_sendmmsg ||
         call == SYS_sendfile;
}

/// nullopt unless the call waits for a child.
std::optional<std::vector<pid_t>> awaited_children(const ThreadLook& look) {
  const auto& [number, arguments, sp, pc] = *look.call;
  const bool is_clone = number == old_call::kVfork || number == SYS_clone || number == SYS_clone3;
  if (number != SYS_wait4 && number != SYS_waitid && !is_clone) return std::nullopt;
  if (is_clone) {
    // The parent of a `vfork` sleeps until its newest child runs a program.
    const std::string children = proc::read(look.thread.pid, fmt::format("task/{}/children", look.thread.tid));
    std::optional<std::vector<pid_t>> newest;
    for_each_line(look.wait.state == "disk" ? children : "", [&](const Words& words) {
      if (!words.empty()) newest = {static_cast<pid_t>(number_in(words.back()))};
    });
    return newest;
  }
  if ((arguments[number == SYS_wait4 ? 2 : 3] & WNOHANG) != 0) return std::nullopt;
  auto wanted = static_cast<pid_t>(number == SYS_wait4 ? arguments[0] : arguments[0] == P_PID ? arguments[1] : 0);
  std::vector<pid_t> children = proc::children_of(look.thread.pid);
  const std::size_t level = proc::Status(look.thread.tid).numbers("NSpid").size();
  std::erase_if(children, [&](pid_t child) {
    const auto ids = wanted > 0 ? proc::Status(child).numbers("NSpid") : std::vector<std::uint64_t>();
    return wanted > 0 && (level == 0 || ids.size() < level ? child : static_cast<pid_t>(ids[level - 1])) != wanted;
  });
  return children;
}

/// The descriptors that `poll`, `select` or `epoll_wait` watches.
std::vector<int> watched_descriptors(const ThreadLook& look, RemoteMemory& memory) {
  constexpr std::uint64_t kMostRead = 1U << 16U;
  const auto& [number, arguments, sp, pc] = *look.call;
  std::vector<int> watched;
  if (number == old_call::kPoll || number == SYS_ppoll) {
    for (std::uint64_t i = 0; i < std::min(arguments[1], kMostRead); ++i) {
      pollfd entry{};
      if (memory.read_bytes(arguments[0] + i * sizeof entry, &entry, sizeof entry) && entry.fd >= 0)
        watched.push_back(entry.fd);
    }
  } else if (number == old_call::kSelect || number == SYS_pselect6) {
    for (std::uint64_t fd = 0; fd < std::min(arguments[0] & UINT_MAX, kMostRead); ++fd) {
      const auto has = [&](Address set) { return (memory.value_at<std::uint8_t>(set + fd / 8) >> fd % 8 & 1U) != 0; };
      if (std::ranges::any_of(std::span(arguments).subspan(1, 3), has)) watched.push_back(static_cast<int>(fd));
    }
  } else {
    for_each_line(first_argument(look).info(), [&](const Words& words) {
      if (words.size() > 1 && words[0] == "tfd:") watched.push_back(static_cast<int>(number_in(words[1])));
    });
    std::ranges::sort(watched);
  }
  return watched;
}

std::string path_at(Address address, RemoteMemory& memory) {
  std::string path;
  while (const char letter = path.size() < PATH_MAX ? memory.value_at<char>(address + path.size()) : '\0')
    path += letter;
  return path;
}

}  // namespace

bool find_holding_processes(ThreadLook& look, RemoteMemory& memory, Descriptors& descriptors) {
  using report::WaitKind;
  const Descriptor descriptor = first_argument(look);
  if (const auto lock = wanted_file_lock(look.thread.tid, *look.call, memory)) {
    look.wait.kind = WaitKind::file_lock;
    look.wait.object = descriptor.link();
    set_holders(look, holders_of(*lock, look.thread.pid, descriptor, descriptors));
    return true;
  }
  if (auto children = awaited_children(look)) {
    look.wait.kind = WaitKind::child;
    set_holders(look, std::move(*children));
    return true;
  }
  // A stopped thread may have been on its way back from the call.
  if (!writes(look.call->number) || look.wait.state != "sleeping" || !S_ISFIFO(descriptor.status().stx_mode))
    return false;
  look.wait.kind = WaitKind::output;
  look.wait.object = descriptor.link();
  set_holders(look, descriptors.other_ends(descriptor, false));
  return true;
}

void describe_other_wait(ThreadLook& look, RemoteMemory& memory, Descriptors& descriptors) {
  using report::WaitKind;
  report::ThreadWait& wait = look.wait;
  const Descriptor descriptor = first_argument(look);
  const auto on_descriptor = [&](WaitKind kind) {
    wait.kind = kind;
    wait.object = descriptors.describe(descriptor);
    if (kind != WaitKind::input && kind != WaitKind::output) return;
    // Waiting for input is how a process idles, so the other end is named, and no part of a deadlock.
    set_holders(look, descriptors.other_ends(descriptor, kind == WaitKind::input));
    look.holding_processes.clear();
  };
  if (writes(look.call->number)) return on_descriptor(WaitKind::output);
  // Where there is no `pause`, glibc polls nothing for ever.
  const bool pauses = old_call::kPause < 0 && look.call->number == SYS_ppoll &&
                      (look.call->arguments[1] | look.call->arguments[2]) == 0;
  switch (pauses ? old_call::kPause : look.call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
      return on_descriptor(WaitKind::input);
    case SYS_accept:
    case SYS_accept4:
      return on_descriptor(WaitKind::accept);
    case SYS_connect:
      return on_descriptor(WaitKind::connect);
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync_file_range:
    case SYS_fallocate:
    case SYS_ftruncate:
    case SYS_getdents64:
    case SYS_ioctl:
    case SYS_splice:
    case SYS_copy_file_range:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
      return on_descriptor(WaitKind::call);
    case old_call::kPoll:
    case SYS_ppoll:
    case old_call::kSelect:
    case SYS_pselect6:
    case old_call::kEpollWait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      wait.object = list_some(watched_descriptors(look, memory), [&](int fd) {
        return descriptors.describe({look.thread.tid, fd});
      });
      wait.kind = WaitKind::events;
      return;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      wait.kind = WaitKind::timer;
      return;
    case old_call::kPause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      wait.kind = WaitKind::signal;
      return;
    case old_call::kOpen:
    case old_call::kStat:
    case old_call::kLstat:
    case old_call::kUnlink:
    case old_call::kRename:
      wait.object = path_at(look.call->arguments[0], memory);
      break;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_unlinkat:
      wait.object = path_at(look.call->arguments[1], memory);
      break;
    case -1:
      if (wait.state == report::kStopped) return;
      break;
    default:
      break;
  }
  wait.kind = WaitKind::call;
}

}  // namespace stacktap
