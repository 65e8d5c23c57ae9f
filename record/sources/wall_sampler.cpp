#include "record/sources/wall_sampler.h"

#include <fmt/format.h>

#include <algorithm>

#include "record/period/carry_over.h"
#include "record/system/clock.h"

namespace stacktap {
namespace {

using State = store::WallTag::State;

/// A look at a thread costs some microseconds. Past these numbers in a round, threads take turns.
constexpr std::size_t kMostActive = 96;
constexpr std::size_t kMostIdle = 6;

/// A thread that has not run for this long is idle, and a process that has not is not searched for new threads.
constexpr std::uint64_t kRecently = 500 * kMillisecond;
/// Listing costs about a microsecond a thread. This keeps it under a thousandth of a core while the count is unchanged.
constexpr std::uint64_t kListingLifePerThread = 2 * kMillisecond;

/// A round that is this late means that the recorder was stopped, or got no CPU.
constexpr std::uint64_t kStall = 500 * kMillisecond;

/// How much of `unplaced`, the sleep that the kernel has counted and no stack has got, goes to a look that stands for
/// `gap`. Taking all would favour whatever follows a short sleep that no look saw. So a look takes about its own gap,
/// and the backlog only steers: a quarter of an interval less and an eighth of the backlog more, which balances at a
/// backlog of two intervals. That leaves room to correct both ways.
std::uint64_t steered_sleep(std::uint64_t gap, std::uint64_t unplaced, std::uint64_t interval) {
  const std::uint64_t largest_backlog = 8 * interval;
  return std::max(gap + unplaced / 8 - std::min(gap, interval) / 4, unplaced - std::min(unplaced, largest_backlog));
}

/// /proc counts a process's threads in the links of its task directory.
std::uint64_t count_threads(pid_t pid) {
  struct stat directory {};
  return stat(proc::path(pid, "task").c_str(), &directory) == 0 ? directory.st_nlink : 0;
}

}  // namespace

WallSampler::WallSampler(Targets& targets)
    : store_(targets.store),
      processes_(targets.processes),
      stacks_(targets.stacks),
      locks_(targets),
      records_wall_(targets.plan().records(Event::wall)),
      interval_(records_wall_ ? targets.plan().interval(Event::wall) : info_of(Event::wall).default_interval),
      paused_(store_.paused()) {}

void WallSampler::see(const store::TimelineRecord& sample) {
  const store::TotalRecord* total = store_.totals().at(sample.total);
  const store::Account account = total != nullptr ? total->account : store::Account{.event = Event::wall};
  if (account.event != Event::cpu || account.thread >= store_.threads().size() || sample.weight == 0) return;
  const store::ThreadRecord& thread = store_.threads()[account.thread];
  // One of the thread's samples since the last look, each as likely as its weight.
  Share& run = recent_runs_[{thread.process, thread.tid}];
  run.weight += sample.weight;
  if (std::uniform_int_distribution<std::uint64_t>(1, run.weight)(random_) <= sample.weight)
    run.stack = {account.stack, account.cut_short != 0};
}

store::Id WallSampler::record_of(Watched& thread) {
  if (thread.record == store::kNoId) thread.record = stacks_.add_thread(thread.process, thread.tid);
  return thread.record;
}

void WallSampler::charge_sleep(Watched& thread, std::uint64_t weight) {
  Sleep& sleep = *thread.sleep;
  if (sleep.lock != 0 && weight != 0 && !paused_) locks_.charge(sleep, record_of(thread), weight);
  charge(thread, sleep.stack, locks_.with_holding(sleep.tag, thread.process, thread.tid), weight, sleep.seen_at);
}

void WallSampler::charge(Watched& thread, store::InternedStack stack, store::WallTag tag, std::uint64_t weight,
                         std::uint64_t time) {
  if (weight == 0 || paused_ || !records_wall_) return;
  const store::Account account{.stack = stack.id,
                               .thread = record_of(thread),
                               .event = Event::wall,
                               .cut_short = stack.cut_short,
                               .tag = tag.pack()};
  // A thread that has not run is known to have been there at every moment that a sample was due.
  const std::uint64_t samples = std::max<std::uint64_t>((weight + interval_ / 2) / interval_, 1);
  if (const store::Id total = store_.charge(account, samples, weight)) {
    store_.add_to_timeline(total, weight, time, store::kNoCpu);
  }
}

void WallSampler::place_wait(Watched& thread) {
  const auto runs = recent_runs_.find({thread.process, thread.inner_tid});
  // Too little to be worth a sample is left to add up.
  const bool is_worth_it = thread.unplaced_wait >= interval_ / 2;
  if (runs == recent_runs_.end()) {
    // It ran too briefly to be sampled, so it was waiting to come back from its sleep.
    if (thread.sleep && is_worth_it)
      charge(thread, thread.sleep->stack, {State::runnable}, std::exchange(thread.unplaced_wait, 0), now());
    return;
  }
  if (is_worth_it) charge(thread, runs->second.stack, {State::runnable}, std::exchange(thread.unplaced_wait, 0), now());
  thread.run = runs->second.stack;
  recent_runs_.erase(runs);
}

/// The kernel counts a wait when it ends. So the first one since the last look was spent where that look left the
/// thread.
void WallSampler::place_first_wait(Watched& thread, const proc::Schedule& before) {
  const auto place = thread.sleep ? std::optional(thread.sleep->stack) : thread.run;
  if (!place || thread.schedule.turns <= before.turns) return;
  const std::uint64_t first_wait = (thread.schedule.waited - before.waited) / (thread.schedule.turns - before.turns);
  thread.unplaced_wait -= first_wait;
  thread.unplaced_first_wait += first_wait;
  if (thread.unplaced_first_wait >= interval_ / 2)
    charge(thread, *place, {State::runnable}, std::exchange(thread.unplaced_first_wait, 0), now());
}

void WallSampler::check(Watched& thread) {
  const std::uint64_t time = now();
  const auto schedule = processes_.find(thread.process)->handle ? proc::schedule_of(thread.tid) : std::nullopt;
  thread.ended = !schedule;
  if (!schedule) return;
  const std::uint64_t gap = time - std::exchange(thread.checked_at, time);
  const proc::Schedule before = std::exchange(thread.schedule, *schedule);
  const std::uint64_t awake = schedule->cpu - before.cpu + schedule->waited - before.waited;
  thread.unplaced_sleep += static_cast<std::int64_t>(gap - awake);
  thread.unplaced_wait += schedule->waited - before.waited;
  place_first_wait(thread, before);
  const auto place_sleep = [&](std::uint64_t wanted) {
    const auto weight = std::clamp<std::int64_t>(static_cast<std::int64_t>(wanted), 0,
                                                 std::max<std::int64_t>(thread.unplaced_sleep, 0));
    thread.unplaced_sleep -= weight;
    charge_sleep(thread, static_cast<std::uint64_t>(weight));
  };

  std::uint64_t stands_for = gap;
  if (schedule->turns != before.turns || !thread.sleep) {
    // An idle thread is looked at seldom. Its old sleep ended, on average, half way through the gap. Rounds are at most
    // one and a half intervals apart, so a gap of three means that some passed the thread over.
    if (thread.sleep && gap > 3 * interval_) place_sleep(stands_for /= 2);
    thread.ran_at = time;
    thread.sleep = locks_.find_sleep(thread.process, thread.tid, thread.inner_tid, schedule->turns);
    place_wait(thread);
  } else {
    thread.sleep->seen_at = time;
  }
  if (!thread.sleep) return;
  // A thread that is new may end before its backlog is placed, so it is charged in full.
  constexpr std::uint32_t kYoungSleeps = 8;
  const auto unplaced = static_cast<std::uint64_t>(std::max<std::int64_t>(thread.unplaced_sleep, 0));
  place_sleep(thread.sleeps_seen++ < kYoungSleeps ? unplaced : steered_sleep(stands_for, unplaced, interval_));
}

void WallSampler::list_threads(store::Id process, Listing& listing, std::uint64_t time) {
  const TrackedProcess& tracked = *processes_.find(process);
  // A thread that has begun since the last round began at some time in between. Counting all of that time makes up for
  // its end, which no round will see.
  const bool are_new = listing.time != 0;
  const std::uint64_t count = count_threads(tracked.pid);
  const bool is_stale = time - listing.time > count * kListingLifePerThread;
  if (std::exchange(listing.count, count) == count && !is_stale) return;
  listing.time = time;
  for (const pid_t tid : proc::threads_of(tracked.pid)) {
    if (!listing.threads.insert(tid).second || proc::name_of(tid) == protocol::kServiceThreadName) continue;
    active_.push_front({.process = process,
                        .tid = tid,
                        .inner_tid = tracked.in_other_namespace ? proc::Status(tid).inner_id() : tid,
                        .schedule = are_new ? proc::Schedule{} : proc::schedule_of(tid).value_or(proc::Schedule{}),
                        .checked_at = are_new ? previous_round_ : time,
                        .ran_at = time});
  }
}

void WallSampler::round(std::size_t most_active, std::size_t most_idle) {
  const std::uint64_t time = now();
  if (previous_round_ != 0 && !paused_ && time - previous_round_ > 2 * interval_ + kStall)
    stalled_ += time - previous_round_;
  std::erase_if(listings_, [this](const auto& entry) { return !processes_.find(entry.first)->handle; });
  for (const auto& [pid, process] : processes_.living()) {
    Listing& listing = listings_[process];
    if (listing.time == 0 || processes_.find(process)->last_ran + kRecently > time)
      list_threads(process, listing, time);
  }

  locks_.find_holders();
  Queue due;
  for (const auto& [queue, most] : {std::pair{&active_, most_active}, std::pair{&idle_, most_idle}}) {
    due.splice(due.end(), *queue, queue->begin(),
               std::next(queue->begin(), static_cast<long>(std::min(most, queue->size()))));
  }
  while (!due.empty()) {
    Watched& thread = due.front();
    check(thread);
    if (thread.ended) {
      if (const auto listing = listings_.find(thread.process); listing != listings_.end())
        listing->second.threads.erase(thread.tid);
      recent_runs_.erase({thread.process, thread.inner_tid});
      due.pop_front();
      continue;
    }
    Queue& queue = thread.sleep && thread.checked_at - thread.ran_at > kRecently ? idle_ : active_;
    queue.splice(queue.end(), due, due.begin());
  }
  // What is left is of threads that ended before any round saw them.
  if (recent_runs_.size() > 2 * (active_.size() + idle_.size()) + kMostActive) recent_runs_.clear();
  previous_round_ = time;
}

void WallSampler::enter_part(const store::Store& closed, std::optional<std::uint64_t> period_end) {
  const CarryOver carry(closed, store_);
  for (auto& [thread, run] : recent_runs_) run.stack = carry.stack(run.stack);
  for (Queue* queue : {&active_, &idle_}) {
    for (Watched& thread : *queue) {
      thread.record = store::kNoId;
      if (thread.run) thread.run = carry.stack(*thread.run);
      if (!thread.sleep) continue;
      thread.sleep->stack = carry.stack(thread.sleep->stack);
      thread.sleep->seen_at = now();  // No sample is older than its part.
      if (period_end) thread.sleep->is_counted = false;
    }
  }
}

void WallSampler::fill(SnapshotBuilder& part) {
  locks_.fill(part);
  if (!records_wall_ || stalled_ * 50 <= part.run().duration) return;
  part.run().notes.push_back(
      fmt::format("The recorder did not look at the threads for {:.1f} s. Their waits in that time are placed roughly, "
                  "or are missing if the thread had ended.",
                  seconds_of(stalled_)));
}

void WallSampler::forget_period(std::uint64_t /*time*/) {
  locks_.forget_period();
  stalled_ = 0;
}

std::uint64_t WallSampler::sample() {
  if (paused_ != store_.paused()) {
    catch_up();
    paused_ = !paused_;
  }
  if (now() < next_round_) return next_round_;
  round(kMostActive, kMostIdle);
  return next_round_ = now() + interval_ / 2 + random_() % interval_;
}

}  // namespace stacktap
