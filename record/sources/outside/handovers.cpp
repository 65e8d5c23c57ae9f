#include "record/sources/outside/handovers.h"

#include <cstring>

#include "core/arch/native/platform.h"
#include "record/system/clock.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

using store::Notice;

struct Handover {
  Notice notice;
  bool is_of_new_program;  ///< Whose pid is the notice's value. The others are about the agent's own process.
  std::string_view cause;
};

constexpr std::array kHandovers{
    Handover{Notice::child_static, true, "it is statically linked"},
    Handover{Notice::child_foreign, true, "it is not a readable " STACKTAP_ARCHITECTURE " glibc program"},
    Handover{Notice::child_old_glibc, true, "its glibc is older than 2.28"},
    Handover{Notice::child_too_long, true, "its arguments and environment leave no room for LD_PRELOAD"},
    Handover{Notice::child_no_library, true, "it cannot read libstacktap.so"},
    Handover{Notice::child_seccomp, true, "its seccomp filter forbids loading the agent"},
    Handover{Notice::child_no_store, true, "its limit on address space leaves no room for the profile"},
    Handover{Notice::child_cut_off, true, "from its namespaces, neither /proc nor a socket reaches stacktap"},
    Handover{Notice::child_traced, true, "it is traced, and its tracer would see each signal"},
    Handover{Notice::seccomp, false, "it installed a seccomp filter that forbids what the agent needs"},
    Handover{Notice::locked_memory, false, "it locked its memory with no room for the profile"},
};

}  // namespace

bool Handovers::take(const store::LogRecord& notice) {
  const auto* handover = std::ranges::find(kHandovers, notice.notice, &Handover::notice);
  const TrackedProcess* sender = targets_.processes.find(notice.process);
  if (handover == kHandovers.end() || sender == nullptr || (handover->is_of_new_program && notice.value <= 0))
    return false;
  const std::uint64_t pid_namespace = targets_.store.processes()[notice.process].pid_namespace;
  const pid_t pid =
      handover->is_of_new_program ? proc::find_process({pid_namespace, static_cast<pid_t>(notice.value)}) : sender->pid;
  pending_.push_back({notice, handover->cause, handover->is_of_new_program, pid, now()});
  return true;
}

bool Handovers::try_to_follow(const Pending& pending) {
  constexpr std::uint64_t kLongestExec = 2 * kSecond;
  if (outside_.is_following(pending.pid)) return true;
  const pid_t tid = pending.pid > 0 ? proc::living_thread(pending.pid) : 0;
  const auto& text = pending.notice.text;
  const std::string program =
      pending.awaits_exec ? std::string(text.data(), strnlen(text.data(), text.size())) : proc::name_of(pending.pid);
  const auto mappings = proc::mappings_of(tid);
  if (mappings.empty() && proc::Status(tid).text("VmSize").empty()) {
    if (!pending.awaits_exec) return targets_.notices.add(pending.notice, targets_.processes), true;
    targets_.notices.add(fmt::format(
        "{} ended before it could be sampled from outside: {}. --outside samples every child from its start.", program,
        pending.cause));
    return true;
  }
  // If the `exec` has failed, the agent goes on.
  if (pending.awaits_exec && has_agent(mappings)) return now() - pending.since > kLongestExec;
  try {
    // A target can write any pid to the store.
    if (!targets_.processes.is_target(pending.pid) || !targets_.processes.may_inspect(tid))
      fail("it is another user's");
    outside_.stand_in(pending.pid, pending.awaits_exec ? OutsideSource::Since::birth : OutsideSource::Since::now,
                      program, pending.cause);
  } catch (const std::runtime_error& error) {
    targets_.notices.add(pending.notice, targets_.processes);
    if (proc::living_thread(pending.pid) != 0)
      targets_.notices.add(fmt::format("It cannot be sampled from outside either: {}.", error.what()));
  }
  return true;
}

void Handovers::update() {
  std::erase_if(pending_, [this](const Pending& pending) { return try_to_follow(pending); });
}

std::uint64_t Handovers::sample() {
  return pending_.empty() ? kNever : now() + kMillisecond / 4 + (now() - pending_.back().since) / 4;
}

}  // namespace stacktap
