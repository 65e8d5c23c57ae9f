#include "record/sources/idle_waits.h"

#include "record/system/clock.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kBetweenLooks = 200 * kMillisecond;
constexpr std::size_t kMostThreadsPerLook = 64;
constexpr double kIdleCores = 0.25;  // A loop of short sleeps, or of fsync, takes up to a fifth of a core.

}  // namespace

IdleWaits::IdleWaits(Targets& targets)
    : targets_(targets), checked_at_(now()), next_check_(checked_at_ + kBetweenLooks / 2) {}

void IdleWaits::look_at(Thread thread) {
  const auto [process, tid] = thread;
  const auto schedule = targets_.processes.find(process)->handle ? proc::schedule_of(tid) : std::nullopt;
  if (!schedule || proc::name_of(tid) == protocol::kServiceThreadName) return;
  const auto sleep = targets_.stacks.find_sleep(process, tid, schedule->turns);
  if (!sleep) return;
  const auto [entry, is_new] = records_.try_emplace(thread);
  if (is_new) entry->second = targets_.stacks.add_thread(process, tid);
  // The weight counts the looks, since these are no samples of the profile's.
  targets_.store.charge({.stack = sleep->stack.id,
                         .thread = entry->second,
                         .event = Event::wall,
                         .cut_short = sleep->stack.cut_short,
                         .tag = sleep->tag.pack()},
                        0, 1);
}

void IdleWaits::look_if_idle() {
  const std::uint64_t since = std::exchange(checked_at_, now());
  const std::uint64_t before = std::exchange(cpu_, targets_.processes.cpu_used());
  if (targets_.store.paused() ||
      seconds_of(cpu_ - std::min(cpu_, before)) > kIdleCores * seconds_of(checked_at_ - since))
    return;
  if (due_.empty()) {
    for (const auto& [pid, process] : targets_.processes.living()) {
      for (const pid_t tid : proc::threads_of(pid)) due_.emplace_back(process, tid);
    }
  }
  for (std::size_t left = std::min(due_.size(), kMostThreadsPerLook); left > 0; --left, due_.pop_front())
    look_at(due_.front());
}

void IdleWaits::update() {
  if (now() >= next_check_) next_check_ = std::max(now() + kBetweenLooks, within_budget([this] { look_if_idle(); }));
}

void IdleWaits::catch_up() {
  if (records_.empty()) look_if_idle();
}

void IdleWaits::enter_part(const store::Store& /*closed*/, std::optional<std::uint64_t> /*period_end*/) {
  records_.clear();
}

}  // namespace stacktap
