#include "record/sources/lock_sleeps.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "core/arch/native/system_calls.h"
#include "record/system/clock.h"

namespace stacktap {
namespace {

/// Calls that a thread may well make with a lock held, and that would pass for idling.
bool may_be_made_under_lock(long call) {
  return call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_restart_syscall || call == SYS_read ||
         call == SYS_readv || call == SYS_recvfrom || call == SYS_recvmsg || call == old_call::kPoll ||
         call == SYS_ppoll || call == old_call::kSelect || call == SYS_pselect6 || call == SYS_wait4 ||
         call == SYS_waitid;
}

}  // namespace

bool LockSleeps::is_charged_by_agent(store::Id process, pid_t inner_tid, const FutexWait& futex) {
  constexpr std::uint64_t kBetweenListings = kMillisecond;
  const store::Store& store = targets_.store;
  const std::uint64_t owner = std::uint64_t{process} << 32U | static_cast<std::uint32_t>(inner_tid);
  const auto find_slot = [&]() -> const store::ThreadSlot* {
    const auto known = slots_.find(owner);
    return known != slots_.end() && store.slots()[known->second].owner == owner ? &store.slots()[known->second]
                                                                                : nullptr;
  };
  if (find_slot() == nullptr && now() - slots_listed_at_ > kBetweenListings) {
    slots_.clear();
    store.header().used_slots.for_each([&](std::uint32_t index) { slots_[store.slots()[index].owner] = index; });
    slots_listed_at_ = now();
  }
  const store::ThreadSlot* slot = find_slot();
  const std::uint64_t since = slot != nullptr ? slot->waiting_since.load() : 0;
  const bool has_hook = !futex.is_foreign && futex.kind != report::WaitKind::lock;
  return since >= store.settings().start_time || (since == store::kWaitWasLeft && has_hook);
}

std::uint64_t LockSleeps::tag_of(const FutexWait& futex, store::Id process) const {
  using Kind = store::LockTag::Kind;
  using report::WaitKind;
  Kind kind = Kind::futex;
  if (futex.kind == WaitKind::mutex) kind = Kind::mutex;
  if (futex.kind == WaitKind::read_lock || futex.kind == WaitKind::write_lock) kind = Kind::rwlock;
  if (futex.kind == WaitKind::semaphore) kind = Kind::semaphore;
  const store::Id variable = targets_.stacks.variable_at(process, futex.address);
  const store::LockTag tag{kind, variable != store::kNoId, variable != store::kNoId ? variable : futex.address};
  return tag.pack() | (futex.kind == WaitKind::futex ? store::kPerhapsNoLockTag : 0);
}

std::optional<Sleep> LockSleeps::find_sleep(store::Id process, pid_t tid, pid_t inner_tid, std::uint64_t turns) {
  const bool records_wall = targets_.plan().records(Event::wall);
  std::uint64_t lock = 0;
  auto sleep = targets_.stacks.find_sleep(process, tid, turns, [&](const Sleep& found) {
    const auto& futex = found.futex;
    // Only the names of its callers will tell whether a futex of another library is a lock.
    const bool may_be_lock =
        futex && (report::is_lock(futex->kind) || futex->kind == report::WaitKind::semaphore || futex->is_foreign);
    if (may_be_lock && targets_.plan().records(Event::lock) && !is_charged_by_agent(process, inner_tid, *futex))
      lock = tag_of(*futex, process);
    return records_wall || lock != 0;
  });
  if (!sleep) return sleep;
  sleep->lock = lock;
  const TrackedProcess& tracked = *targets_.processes.find(process);
  if (targets_.plan().records(Event::lock) && targets_.stacks.reader_of(process) == nullptr && tracked.handle &&
      proc::living_thread(tracked.pid) != 0) {
    targets_.notices.add(
        fmt::format("The sleeping threads of {} may not be read, so waits on bare futexes, and waits that began before "
                    "the profile, cannot be seen. `stacktap doctor` checks the right to.",
                    tracked.name));
  }
  const bool is_for_file = sleep->tag.call == SYS_flock || sleep->tag.call == SYS_fcntl;
  if (records_wall && (is_for_file || (sleep->tag.waits_for_lock && !sleep->futex->is_refused)))
    waiters_[{tracked.pid, is_for_file ? tid : sleep->futex->address}].insert(tid);
  return sleep;
}

void LockSleeps::charge(Sleep& sleep, store::Id thread, std::uint64_t weight) {
  const store::Account account{.stack = sleep.stack.id,
                               .thread = thread,
                               .event = Event::lock,
                               .cut_short = sleep.stack.cut_short,
                               .tag = sleep.lock};
  // As with the agent, a sample is one wait.
  if (const store::Id total = targets_.store.charge(account, std::exchange(sleep.is_counted, true) ? 0 : 1, weight))
    targets_.store.add_to_timeline(total, weight, sleep.seen_at, store::kNoCpu);
  charged_ += weight;
  if ((sleep.lock & store::kPerhapsNoLockTag) == 0) charged_for_locks_ += weight;
}

void LockSleeps::look_at_waiters() {
  if (!finder_ || now() - finder_made_at_ > kSecond) {
    std::vector<pid_t> pids;
    for (const auto& [pid, process] : targets_.processes.living()) pids.push_back(pid);
    finder_.emplace(WaitFinder::Detail::holders, std::move(pids));
    finder_made_at_ = now();
  }
  for (auto& [lock, tids] : waiters_) {
    for (; !tids.empty(); tids.erase(tids.begin())) {
      const ThreadLook look = finder_->look({lock.first, *tids.begin()});
      if (!report::is_lock(look.wait.kind)) continue;
      holders_.insert(look.holder.tid);
      for (const pid_t pid : look.holding_processes)
        proc::threads_of(pid).size() == 1 ? holders_.insert(pid) : processes_with_unknown_holders_.insert(pid);
      // A mutex of the C library's has no holder only for a moment.
      if (look.address != 0 && look.holder.tid == 0 && !look.has_holder_ended &&
          look.wait.kind != report::WaitKind::mutex)
        processes_with_unknown_holders_.insert(lock.first);
      break;
    }
  }
  std::erase_if(waiters_, [](const auto& entry) { return entry.second.empty(); });
}

void LockSleeps::find_holders() {
  if (now() < next_look_) return;
  holders_.clear();
  processes_with_unknown_holders_.clear();
  if (!waiters_.empty()) next_look_ = within_budget([this] { look_at_waiters(); });
}

store::WallTag LockSleeps::with_holding(store::WallTag tag, store::Id process, pid_t tid) const {
  using Holds = store::WallTag::Holds;
  if (may_be_made_under_lock(tag.call) &&
      processes_with_unknown_holders_.contains(targets_.processes.find(process)->pid))
    tag.holds = Holds::perhaps;
  if (holders_.contains(tid)) tag.holds = Holds::wanted_lock;
  return tag;
}

void LockSleeps::fill(SnapshotBuilder& part) {
  constexpr std::uint64_t kWorthSaying = 20;  // One part in so many.
  report::Run& run = part.run();
  in_period_ = in_earlier_parts_;
  for (const report::Total& total : run.totals) in_period_ += run.events[total.event].name == "lock" ? total.weight : 0;
  const std::uint64_t by_agent = in_period_ - std::min(in_period_, charged_);
  if (charged_for_locks_ == 0 || charged_for_locks_ * kWorthSaying < by_agent) return;
  run.notes.emplace_back(
      "Waits on bare futexes, and waits that began before the profile, were sampled from outside. Their times are "
      "estimates.");
}

}  // namespace stacktap
