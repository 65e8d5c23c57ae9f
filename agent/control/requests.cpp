#include "agent/control/requests.h"

#include <mutex>

#include "agent/patch/got_patch.h"
#include "agent/process/crowd.h"
#include "agent/process/proc_file.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/signal_sharing.h"
#include "core/store/store_file.h"

namespace stacktap::agent {
namespace {

using protocol::Command;
using protocol::Result;

bool is_sampling() noexcept { return static_cast<bool>(SessionUse()); }

bool is_traced() noexcept {
  FileStart buffer;
  for (std::string_view status = read_start_of("/proc/self/status", buffer); !status.empty();) {
    const std::string_view line = take_item(status, '\n');
    if (line.starts_with("TracerPid:")) return !line.ends_with("\t0");
  }
  return false;
}

void start(const protocol::Request& request, int fd, protocol::Reply& reply) noexcept {
  if (is_sampling()) {
    reply.result = Result::busy;
    return;
  }
  const auto store = store::map_store(fd);
  if (!store) {
    reply.result = Result::failed;
    reply.error = errno;
    return;
  }
  if (!host.interposed) {
    reap_ended_threads();
    patch_modules();
    reply.handled_on_signal_stack = keep_setup_signal_off_signal_stacks();
  }
  const int signal = store->settings().plan.signal;
  if ((request.awaited_signals & bit_of(signal)) != 0) claim_signal(signal);
  begin_profile(*store, note_start_clocks(request.threads.view()));
}

void adopt(const protocol::ThreadList& threads) noexcept {
  if (host.interposed) return;
  // Thousands of threads come in several requests, and each search is of them all.
  constexpr std::uint64_t kRestPerSearchTime = 100;
  static constinit std::uint64_t next_search = 0;
  if (const std::uint64_t start = monotonic_now(); threads.count != 0 && start >= next_search) {
    const std::uint64_t cpu = own_clock(ThreadClock::exact);
    reap_ended_threads();
    next_search = start + kRestPerSearchTime * (own_clock(ThreadClock::exact) - cpu);
  }
  for (const pid_t tid : threads.view()) {
    if (tid > 0 && tid != own_tid()) adopt_thread(tid);
  }
  forget_start_clocks();  // The helper accounts for a thread that comes later.
  // Patching takes the loader's lock, which a program can keep for seconds. It waits for a request with no threads.
  if (threads.count != 0) return;
  patch_modules();
  adjust_unseen_handlers();
}

void detach(protocol::Reply& reply) noexcept {
  end_profile();
  if (host.interposed) return;
  host.dormant = true;
  unpatch_modules();
  reap_ended_threads();
  give_signals_back();
  for_each_thread([&](ThreadState& thread) {
    const bool has_agent_stack = thread.registered && needs_agent_stack(thread.program_signal_stack);
    if (thread.program_blocks_signal || (has_agent_stack && !program_uses_agent_stacks()))
      reply.threads.add(thread.tid);
    thread.registered = false;  // The program may change its mask and signal stack unseen now.
  });
}

}  // namespace

void carry_out(const protocol::Request& request, int fd, protocol::Reply& reply) noexcept {
  const std::lock_guard lock(lifecycle_lock);
  switch (request.command) {
    case Command::hello:
      break;
    case Command::start:
      start(request, fd, reply);
      break;
    case Command::start_unless_traced:
      if (host.interposed && is_traced()) {
        reply.result = Result::traced;
      } else {
        start(request, fd, reply);
      }
      break;
    case Command::adopt:
      adopt(request.threads);
      break;
    case Command::wind_down:
      wind_down_profile(reply.threads);
      break;
    case Command::stop:
      end_profile();
      break;
    case Command::detach:
      detach(reply);
      break;
    default:
      reply.result = Result::refused;
  }
  reply.sampling = is_sampling();
  reply.preloaded = host.interposed;
}

bool end_profile_if_over() noexcept {
  if (is_sampling()) return false;
  const std::lock_guard lock(lifecycle_lock);
  if (is_winding_down()) return false;
  end_profile();
  return true;
}

}  // namespace stacktap::agent
