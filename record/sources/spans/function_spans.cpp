#include "record/sources/spans/function_spans.h"

#include <sys/syscall.h>

#include <bit>
#include <climits>

#include "core/arch/native/perf_registers.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "report/model/spans.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

/// A switch makes two records, and the kernel loads the thread's breakpoints again.
constexpr std::uint64_t kSwitchRecordsPerHit = 16;
/// For so long, a call can turn out to be recursion inside one that began unseen.
constexpr std::uint64_t kCallsHeldFor = 2 * kSecond;

/// It leaves room for the rings of `--outside`.
std::size_t wanted_ring_size(std::size_t cpus) {
  constexpr std::size_t kForAllCpus = 4U << 20U;
  return std::clamp<std::size_t>(std::bit_floor(kForAllCpus / cpus), 256U << 10U, 1U << 20U);
}

std::string as_note(std::string complaint) {
  for (const char* separator = " "; complaint.find("\n  ") != std::string::npos; separator = "; ")
    complaint.replace(complaint.find("\n  "), 3, separator);
  return fmt::format("--span: {}.", complaint);
}

}  // namespace

FunctionSpans::FunctionSpans(Targets& targets, std::string function, const std::vector<std::string>& debug_directories)
    : targets_(targets), function_(std::move(function)), locator_(function_, debug_directories, targets.processes) {
  try {
    const std::size_t cpus = online_cpus().size();
    hit_cost_ = measure_hit_cost();
    if (rings_.emplace(wanted_ring_size(cpus)).size() == 0)
      fail("no memory may be locked for perf's rings. Raise `ulimit -l`");
    budget_.emplace(hit_cost_, cpus);
  } catch (const std::runtime_error& error) {
    obstacle_ = error.what();
    rings_.reset();
  }
  if (targets.store.paused()) state_ = State::paused;
}

report::Span& FunctionSpans::span() {
  report::Span& span =
      spans_.span(function_, has_watched_ ? report::SpanMethod::breakpoints : report::SpanMethod::samples);
  if (has_watched_) span.resolution = hit_cost_;
  return span;
}

Breakpoints* FunctionSpans::inherited_by(pid_t pid) const {
  enum Field : std::uint8_t { kParent = 4, kFlags = 9, kStartTime = 22 };
  constexpr std::uint64_t kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  const std::string stat = proc::read(pid, "stat");
  const auto& living = targets_.processes.living();
  const auto parent_id = living.find(static_cast<pid_t>(proc::stat_number(stat, kParent)));
  const auto parent = parent_id != living.end() ? processes_.find(parent_id->second) : processes_.end();
  const auto fork = forks_.find(pid);
  if ((proc::stat_number(stat, kFlags) & kForkedWithoutExec) == 0 || parent == processes_.end()) return nullptr;
  // No fork is announced while the breakpoints rest, and /proc rounds the time down.
  const std::uint64_t suspended = read_clock(CLOCK_BOOTTIME).value_or(0) - now();
  const std::uint64_t started = proc::stat_number(stat, kStartTime) * proc::tick();
  const std::uint64_t born = fork != forks_.end() ? fork->second : started - std::min(started, suspended);
  Breakpoints* inherited = parent->second.breakpoints;
  return inherited != nullptr && born > inherited->changed_at() ? inherited : nullptr;
}

Breakpoints* FunctionSpans::watch(pid_t pid) {
  const auto code = locator_.locate(pid);
  if (!code || !rings_) return nullptr;
  auto shared = std::ranges::find(breakpoints_, *code, &Breakpoints::code);
  const bool is_first = shared == breakpoints_.end();
  if (is_first) shared = breakpoints_.emplace(shared, targets_, *rings_, *code);
  shared->set_enabled(state_ == State::watching);
  const int error = shared->add_process(pid);
  if (!shared->has_process(pid)) return nullptr;  // If its `exec` fails, a later search comes back.
  has_watched_ = true;
  // A fork may have inherited them after all.
  if (error == 0 || (error == ENOSPC && !is_first)) return &*shared;
  const char* way_out = error == EMFILE   ? ". Raise `ulimit -n`"
                        : error == ENOSPC ? ". A debugger may be using them"
                                          : "";
  targets_.notices.add(fmt::format("Some threads of {} got no breakpoints, so their calls are missing: {}{}.",
                                   proc::name_of(pid), error_text(error), way_out));
  return &*shared;
}

void FunctionSpans::watch_early(pid_t pid) { early_ = {pid, watch(pid)}; }

// A library may be loaded or unloaded at any time, so this is done again and again.
void FunctionSpans::search(Process& process, const TrackedProcess& tracked) {
  const bool is_new = std::exchange(process.pid, tracked.pid) == 0;
  if (is_new && early_.pid == tracked.pid) process.breakpoints = std::exchange(early_, {}).breakpoints;
  if (is_new && process.breakpoints == nullptr) {
    if (process.breakpoints = inherited_by(tracked.pid); process.breakpoints != nullptr)
      process.breakpoints->add_heir(tracked.pid);
  }
  forks_.erase(tracked.pid);
  if (Breakpoints* present = process.breakpoints) {
    if (is_new) return;
    if (const auto code = present->code().awaits_guards ? locator_.locate(tracked.pid) : std::nullopt)
      present->add_guards(*code);
    const auto mappings = proc::mappings_of(proc::living_thread(tracked.pid));
    const proc::Mapping* home = proc::mapping_at(mappings, present->code().own_code.front().first);
    if (mappings.empty() || (home != nullptr && home->inode == present->code().inode)) return;
    // Other code may come to lie there. The processes that shared them get new ones.
    for (auto& [id, other] : processes_) {
      if (other.breakpoints == present) other = {other.pid};
    }
    breakpoints_.remove_if([&](const Breakpoints& breakpoints) { return &breakpoints == present; });
  }
  if (!targets_.processes.may_inspect(proc::living_thread(tracked.pid))) return;
  process.breakpoints = watch(tracked.pid);
  if (process.breakpoints == nullptr || is_new) return;
  targets_.notices.add(fmt::format("{} was running before {} could be watched, so the first calls may be missing.",
                                   tracked.name, function_));
}

void FunctionSpans::update() {
  const TrackedProcesses& tracked = targets_.processes;
  std::erase_if(processes_, [&](const auto& entry) {
    const auto& [id, process] = entry;
    if (tracked.find(id)->handle) return false;
    if (process.breakpoints != nullptr) process.breakpoints->remove_process(process.pid);
    return true;
  });
  for (const auto& [pid, id] : tracked.living()) {
    Process& process = processes_[id];
    if (now() < process.next_search) continue;
    if (process.pid == 0) drain();
    const TrackedProcess& known = *tracked.find(id);
    const std::uint64_t start = now();
    const std::size_t modules_before = locator_.modules_opened();
    search(process, known);
    // A search that has read no file takes no more than a hundredth of a core, for all processes together.
    const std::uint64_t cost = locator_.modules_opened() == modules_before ? now() - start : 0;
    process.next_search = now() + std::max(std::min((now() - known.first_seen) / 16, kSecond / 4),
                                           std::min(100 * cost * tracked.living().size(), kSecond));
    if (std::atomic<std::uint32_t>& watched = targets_.store.processes()[id].watched; watched.exchange(1) == 0)
      syscall(SYS_futex, &watched, FUTEX_WAKE, INT_MAX);
  }
  const bool is_overdue = !has_watched_ && now() > targets_.store.settings().start_time + 3 * kSecond;
  if (is_overdue && !std::exchange(has_warned_, true) && !locator_.complaint().empty())
    say(fmt::format("so far, {}", locator_.complaint()));
}

Breakpoints* FunctionSpans::owner_of(std::uint64_t event_id) {
  const auto owner = std::ranges::find_if(breakpoints_, [&](const Breakpoints& some) { return some.owns(event_id); });
  return owner != breakpoints_.end() ? &*owner : nullptr;
}

void FunctionSpans::take_hit(const perf::Record& record, const perf::Sample& sample, int cpu) {
  Breakpoints* owner = sample.registers ? owner_of(sample.id) : nullptr;
  const Watchpoint* point = owner != nullptr ? owner->point_at(sample.registers->pc()) : nullptr;
  if (point == nullptr) return;
  Hit hit{*point,
          record.tid,
          record.time,
          sample.registers->pc(),
          sample.registers->sp(),
          hash_of_saved_registers(*sample.registers),
          {reinterpret_cast<const std::uint64_t*>(sample.stack.data()), sample.stack.size() / sizeof(std::uint64_t)}};
  Thread& thread = threads_[record.tid];
  if (thread.pid != record.pid) {
    const proc::Status status(record.tid);
    thread = {record.pid, status.exists() ? status.inner_id() : record.tid, proc::name_of(record.tid)};
  }
  // A thread that began while its process was getting breakpoints may have each one twice.
  const std::array<std::uint64_t, 4> seen{static_cast<std::uint64_t>(cpu), hit.address, hit.sp, sample.id};
  if (std::equal(seen.begin(), seen.end() - 1, thread.last_hit.begin()) && seen != thread.last_hit) return;
  thread.last_hit = seen;

  if (hit.point == Watchpoint::entry && !hit.stack.empty()) {
    const WatchedCode& code = owner->code();
    const auto has_caller = [&](const auto& part) { return part.first < hit.stack[0] && hit.stack[0] <= part.second; };
    if (std::ranges::any_of(code.own_code, has_caller)) return;
    hit.may_be_jump = code.jumps_to_entry;
    hit.return_is_watched = owner->note_call(hit.stack[0], hit.time);
    hit.jumps_are_watched = code.watches_jumps;
  }
  matcher_.see(hit);
}

void FunctionSpans::take(const perf::Record& record, int cpu, bool is_whole) {
  if (const auto* sample = std::get_if<perf::Sample>(&record.what)) {
    budget_->spend(record.tid, record.time, hit_cost_);
    if (is_whole) take_hit(record, *sample, cpu);
  } else if (const auto* turn = std::get_if<perf::Switch>(&record.what)) {
    budget_->spend(record.tid, record.time, hit_cost_ / kSwitchRecordsPerHit);
    turn->is_out ? matcher_.leave_cpu(record.tid, record.time, turn->is_preempted)
                 : matcher_.enter_cpu(record.tid, record.time);
  } else if (const auto* loss = std::get_if<perf::Loss>(&record.what)) {
    budget_->spend(0, record.time, loss->count * hit_cost_);
  } else if (std::holds_alternative<perf::Birth>(record.what)) {
    if (record.pid == record.tid) forks_[record.pid] = record.time;
  } else if (std::holds_alternative<perf::Death>(record.what)) {
    matcher_.end_thread(record.tid);
    budget_->end_thread(record.tid);
    forks_.erase(record.tid);
    if (const auto thread = threads_.find(record.tid); thread != threads_.end()) thread->second.has_ended = true;
  }
}

void FunctionSpans::drain() {
  if (!rings_) return;
  const CpuRings::Batch batch = rings_->collect(now(), kLargestHit, perf::time_of);
  const std::uint64_t whole_until = state_ == State::watching ? batch.whole_until : unwatched_since_;
  for (const CpuRings::Waiting& next : batch.records) take(perf::parse(next.words), next.cpu, next.time <= whole_until);
  if (!rings_->release(kLargestHit) || state_ != State::watching) return;
  const std::uint64_t time = now();
  span().unwatched += time - batch.whole_until;
  matcher_.restart(time);
}

void FunctionSpans::count_unwatched(std::uint64_t until) {
  if (state_ == State::resting) span().unwatched += until - std::min(until, std::exchange(unwatched_since_, until));
}

// The breakpoints do not all change at once, so hits count only between the last one's start and the first one's end.
void FunctionSpans::change_state(State state) {
  count_unwatched(now());
  const bool was_watching = std::exchange(state_, state) == State::watching;
  unwatched_since_ = now();
  for (Breakpoints& breakpoints : breakpoints_) breakpoints.set_enabled(state == State::watching);
  if (was_watching) drain();
  matcher_.restart(state == State::watching ? now() : UINT64_MAX);
  // At random, so that the watched moments do not fall in step with the program.
  if (state == State::resting) rest_until_ = now() + budget_->pause() * (7 + random_() % 4) / 8;
  if (state == State::watching && budget_->pause() != 0) budget_->resume(now());
}

// Only the recorder turns the breakpoints off, so a hot function would crawl for as long as it is suspended.
void FunctionSpans::rest_while_suspended() {
  if (!suspend_) suspend_.emplace();  // Not earlier, since curses sets its own handler only where there is none.
  if (!DeferredSuspend::is_requested()) return;
  if (state_ == State::watching) change_state(State::resting);
  suspend_->suspend();
}

store::Id FunctionSpans::process_of(pid_t pid, std::uint64_t time) const {
  const std::vector<TrackedProcess>& all = targets_.processes.all();
  store::Id found = store::kNoId;
  for (auto id = static_cast<store::Id>(all.size()); id-- > 1;) {
    if ((all[id].pid != 0 ? all[id].pid : all[id].inner_pid) != pid) continue;
    found = id;
    if (targets_.store.processes()[id].start_time <= time) break;
  }
  return found;
}

void FunctionSpans::keep_calls(std::uint64_t ended_before) {
  std::deque<EndedCall>& ended = matcher_.ended;
  for (; !ended.empty() && ended.front().call.end < ended_before; ended.pop_front()) {
    auto& [tid, sp, is_timed, call] = ended.front();
    if (!is_timed) {
      ++span().untimed;
      continue;
    }
    Thread& thread = threads_[tid];
    const TrackedProcess* process = targets_.processes.find(thread.process);
    if (thread.process == store::kNoId || (process->ended_at != 0 && process->ended_at < call.end)) {
      thread.process = process_of(thread.pid, call.end);
      process = targets_.processes.find(thread.process);
    }
    call.thread = spans_.thread(thread.process, process->in_other_namespace ? thread.inner_tid : tid,
                                [&] { return thread.name.empty() ? process->name : thread.name; });
    report::add_call(span(), call);
  }
}

std::uint64_t FunctionSpans::sample() {
  // A new program waits for its breakpoints, and a function may turn hot at any moment.
  constexpr std::uint64_t kUsualWait = 4 * kMillisecond;
  if (!rings_) return now() + kUsualWait;
  rest_while_suspended();
  if (state_ == State::watching) drain();
  const bool is_spent = state_ == State::watching ? budget_->pause() != 0 : now() < rest_until_;
  const State due = targets_.store.paused() ? State::paused : is_spent ? State::resting : State::watching;
  if (due != state_) change_state(due);
  for (Breakpoints& breakpoints : breakpoints_) breakpoints.follow_callers();
  const std::uint64_t time = now();
  keep_calls(time - std::min(time, kCallsHeldFor));
  if (time > next_sweep_) {
    drain();
    breakpoints_.remove_if([](const Breakpoints& breakpoints) { return breakpoints.have_ended(); });
    next_sweep_ = time + kSecond / 4;
  }
  return time + (state_ == State::watching && budget_->is_tight(time) ? kMillisecond / 2 : kUsualWait);
}

void FunctionSpans::catch_up() {
  drain();
  count_unwatched(now());
  keep_calls(UINT64_MAX);
}

void FunctionSpans::fill(SnapshotBuilder& part) {
  static_cast<void>(span());
  spans_.fill(part);
  if (has_watched_) return;
  const std::string& obstacle = locator_.obstacle().empty() ? obstacle_ : locator_.obstacle();
  if (const std::string complaint = locator_.complaint(); !complaint.empty()) {
    part.run().notes.push_back(as_note(complaint));
  } else if (!obstacle.empty() && locator_.was_found()) {
    part.run().notes.push_back(fmt::format("Breakpoints cannot time {}: {}.", function_, obstacle));
  }
}

void FunctionSpans::forget_part() {
  spans_ = {};
  if (matcher_.ended.empty()) std::erase_if(threads_, [](const auto& entry) { return entry.second.has_ended; });
}

void FunctionSpans::stop(std::uint64_t time) {
  if (state_ == State::resting) span().unwatched -= std::min(span().unwatched, now() - time);
  matcher_.restart(UINT64_MAX);
  keep_calls(UINT64_MAX);
  processes_.clear();
  breakpoints_.clear();
  suspend_.reset();
  rings_.reset();
}

}  // namespace stacktap
