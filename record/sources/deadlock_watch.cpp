#include "record/sources/deadlock_watch.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kBetweenSearches = 250 * kMillisecond;
constexpr std::uint64_t kRestPerSearchTime = 500;  ///< So the searches take a five-hundredth of a core at most.
constexpr std::size_t kMostLooksPerUpdate = 64;
constexpr std::size_t kMostLooksPerSnapshot = 256;

}  // namespace

DeadlockWatch::DeadlockWatch(Targets& targets) : targets_(targets), next_search_(now() + kBetweenSearches) {}

void DeadlockWatch::begin_search(bool includes_other_processes) {
  std::vector<pid_t> pids;
  std::vector<ThreadId> threads;
  for (const auto& [pid, process] : targets_.processes.living()) {
    if (!targets_.processes.may_inspect(pid)) continue;
    if (!includes_other_processes) pids.push_back(pid);
    for (const pid_t tid : proc::threads_of(pid)) threads.push_back({pid, tid});
  }
  search_.emplace(Search{WaitFinder(WaitFinder::Detail::holders, std::move(pids)), std::move(threads)});
  cpu_at_search_ = targets_.processes.cpu_used();
}

void DeadlockWatch::look(std::size_t most_threads) {
  for (; most_threads > 0 && !search_->due.empty(); --most_threads, search_->due.pop_back()) {
    search_->graph.add(search_->finder.look(search_->due.back()), search_->finder);
    search_->looked_at = now();
  }
}

void DeadlockWatch::end_search() {
  std::vector<PlacedWait> stuck;
  for (const ThreadLook& look : search_->graph.confirm()) {
    const auto& living = targets_.processes.living();
    const store::Id process = living.contains(look.thread.pid) ? living.at(look.thread.pid) : store::kNoId;
    const auto sleep =
        process != store::kNoId ? targets_.stacks.find_sleep(process, look.thread.tid, look.turns) : std::nullopt;
    stuck.emplace_back(targets_, process, look, sleep ? sleep->stack : store::InternedStack{});
  }
  // The threads of a process that is being killed wait no more. So a deadlock is over only if its process lives on.
  const bool lives = std::ranges::any_of(stuck_, [this](const PlacedWait& known) {
    return static_cast<bool>(targets_.processes.find(known.thread.process)->handle);
  });
  if (!stuck.empty() || (was_missed_ && lives)) stuck_ = stuck;
  was_missed_ = stuck.empty() && !stuck_.empty();
  has_searched_ = true;
  search_.reset();
}

void DeadlockWatch::update() {
  if (now() < next_search_) return;
  if (!search_ && has_searched_ && !was_missed_ && targets_.processes.cpu_used() == cpu_at_search_) return;
  const std::uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0);
  if (!search_) begin_search(false);
  look(kMostLooksPerUpdate);
  const std::uint64_t cost = search_->cpu += read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0) - before;
  if (!search_->due.empty()) return;
  next_search_ = search_->looked_at + WaitGraph::kBetweenLooks;
  if (now() < next_search_ && search_->graph.has_suspects()) return;
  end_search();
  next_search_ = now() + std::max(kBetweenSearches, kRestPerSearchTime * cost);
}

void DeadlockWatch::catch_up() {
  if (!stuck_.empty() && !was_missed_) return;
  std::optional<Search> in_progress = std::exchange(search_, std::nullopt);
  const std::uint64_t cpu = cpu_at_search_;
  // A profile with periods takes snapshots all along, and those must stay cheap.
  const bool has_periods = targets_.plan().has_periods;
  begin_search(!has_periods);
  if (has_periods && has_searched_ && search_->due.size() > kMostLooksPerSnapshot) {
    search_ = std::move(in_progress);
    cpu_at_search_ = cpu;
    return;
  }
  look(SIZE_MAX);
  if (search_->graph.has_suspects()) sleep_for(WaitGraph::kBetweenLooks);
  end_search();
}

void DeadlockWatch::fill(SnapshotBuilder& part) {
  for (const PlacedWait& wait : stuck_) part.add_wait(wait);
}

void DeadlockWatch::forget_period(std::uint64_t /*time*/) {
  const bool has_ended = std::ranges::any_of(stuck_, [this](const PlacedWait& known) {
    return known.thread.process != store::kNoId && !targets_.processes.find(known.thread.process)->handle;
  });
  if (has_ended) stuck_.clear();
}

}  // namespace stacktap
