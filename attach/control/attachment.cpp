#include "attach/control/attachment.h"

#include <algorithm>
#include <filesystem>

#include "attach/control/agent.h"
#include "attach/control/crowd.h"
#include "attach/control/without_agent.h"
#include "record/remote/remote_process.h"
#include "record/remote/stop_effects.h"
#include "record/system/batches.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

using protocol::Command;
using protocol::Listener;

/// A program makes its signalfd early, so one with very many descriptors is not searched to the end.
std::uint64_t signals_with_descriptors(pid_t pid) {
  constexpr int kMostSearched = 256;
  const pid_t tid = proc::living_thread(pid);
  std::uint64_t signals = 0;
  std::error_code error;
  std::filesystem::directory_iterator entry(proc::path(tid, "fd"), error);
  for (int count = 0; entry != end(entry) && count < kMostSearched; ++count, entry.increment(error)) {
    if (proc::read_link(entry->path()) != "anon_inode:[signalfd]") continue;
    signals |=
        proc::Status::parse(proc::read(tid, "fdinfo/" + entry->path().filename().string())).number("sigmask", 16);
  }
  return signals;
}

std::uint64_t cpu_of(pid_t pid) {
  clockid_t clock{};
  return clock_getcpuclockid(pid, &clock) == 0 ? read_clock(clock).value_or(0) : 0;
}

/// Of thousands of threads, few may run. Finding them takes a quarter of the time that it takes to arm all.
std::vector<pid_t> running_first(pid_t pid, std::span<const pid_t> threads) {
  std::set<pid_t> running;
  const auto find_running = [pid](std::span<const pid_t> batch) {
    std::set<pid_t> found;
    for (const pid_t tid : batch) {
      if (!proc::blocked_at(pid, tid)) found.insert(tid);
    }
    return found;
  };
  read_in_batches(threads, find_running, [&](std::set<pid_t> found) { running.merge(found); });
  std::vector<pid_t> ordered(threads.begin(), threads.end());
  std::stable_partition(ordered.begin(), ordered.end(), [&](pid_t tid) { return running.contains(tid); });
  return ordered;
}

}  // namespace

bool Attachment::can_take_setup_signal(pid_t tid, const proc::Status& status, const StackRoom& room) const {
  const std::uint64_t telling = handled_on_signal_stack_ | std::uint64_t{1} << (kSetupSignal - 1);
  const auto call = proc::blocked_at(pid_, tid);
  const bool blocks = (status.number("SigBlk", 16) & telling) != 0 || (call && hides_signal_mask(*call));
  return !has_fibers_ && !blocks && (tid == pid_ || room.is_ample(tid, call));
}

Attachment::Attachment(pid_t pid, int store_fd, const InjectOptions& options, OutsideSource& outside)
    : pid_(pid),
      store_fd_(store_fd),
      options_(options),
      outside_(&outside),
      program_(pid),
      was_crowd_(round_of_crowd(pid) != 0) {
  if (was_crowd_) get_ahead_of_crowd();
  const protocol::Request request{.command = options.is_child ? Command::start_unless_traced : Command::start,
                                  .awaited_signals = signals_with_descriptors(pid),
                                  .threads = was_crowd_ ? inner_threads_of(pid) : protocol::ThreadList{}};
  const Answer started = ask_or_inject(pid, request, store_fd, options);
  if (started.reply.result == protocol::Result::traced) fail("process {} is traced", describe_process(pid));
  // The watch must be on the program that answered, or on one before it.
  if (ProgramWatch latest(pid); program_.was_replaced() && ask(Listener::agent, pid, Command::hello)) {
    program_ = std::move(latest);
  }
  if (started.reply.result == protocol::Result::busy) {
    fail("process {} is already being profiled. Wait for that to end, or end it with: stacktap stop {}",
         describe_process(pid), pid);
  }
  handled_on_signal_stack_ = started.reply.handled_on_signal_stack;
  needs_threads_ = !started.reply.preloaded;
  if (!needs_threads_) return;
  try {
    RemoteProcess process(pid);
    has_fibers_ = process.program() != nullptr && process.program()->mentions("makecontext");
  } catch (const std::system_error&) {
    has_fibers_ = false;  // Without ptrace rights no thread could be prepared anyway.
  }
}

Attachment::NewThreads Attachment::look_at(std::span<const pid_t> threads, const std::set<pid_t>& sampled,
                                           const StackRoom& room) const {
  NewThreads found;
  for (const pid_t tid : threads) {
    const proc::Status status(pid_, tid);
    const std::string_view name = status.name();
    if (status.ended() || sampled.contains(status.inner_id()) || name == protocol::kServiceThreadName ||
        name.starts_with("iou-")) {
      continue;
    }
    if (can_take_setup_signal(tid, status, room)) {
      found.ready.push_back(status.inner_id());
    } else {
      const std::uint64_t cpu = proc::schedule_of(tid).value_or(proc::Schedule{}).cpu;
      found.unprepared[tid] = {status.inner_id(), proc::name_of(tid), cpu, cpu};
    }
  }
  return found;
}

void Attachment::find_new_threads(const std::set<pid_t>& sampled) {
  const std::vector<pid_t> present = proc::threads_of(pid_);
  std::vector<pid_t> unseen = present;
  // The mappings are not worth reading for a thread that the hooks saw start.
  const bool has_same_ids = proc::Status(pid_).numbers("NSpid").size() <= 1;
  std::erase_if(unseen, [&](pid_t tid) { return seen_.contains(tid) || (has_same_ids && sampled.contains(tid)); });
  bool was_heard = true;
  if (!unseen.empty()) {
    const std::uint64_t cpu = cpu_of(pid_);
    const StackRoom room(proc::living_thread(pid_));
    if (!room.is_known()) return;
    if (unseen.size() > kThreadsPerBatch && !was_crowd_ && cpu_of(pid_) > cpu + kMillisecond) {
      unseen = running_first(pid_, unseen);
    }
    protocol::Request request{.command = Command::adopt};
    const auto flush = [&] {
      if (request.threads.count != 0 && !ask(Listener::agent, pid_, request)) was_heard = false;
      request.threads.count = 0;
    };
    // The agent works on one batch while the next is read. In a crowd, each request costs it a wait for a CPU.
    const std::size_t enough = was_crowd_ ? protocol::ThreadList::kCapacity - kThreadsPerBatch : 1;
    read_in_batches(
        unseen, [&](std::span<const pid_t> batch) { return look_at(batch, sampled, room); },
        [&](const NewThreads& found) {
          for (const auto& [tid, thread] : found.unprepared) unprepared_[tid] = thread;
          for (const pid_t tid : found.ready) request.threads.add(tid);
          if (request.threads.count >= enough) flush();
        });
    flush();
  }
  if (was_heard) seen_ = {present.begin(), present.end()};
}

void Attachment::hook_new_libraries() {
  // It takes the loader's lock. Where that is hard to get, it is done seldom, unless the libraries' size has changed.
  constexpr std::uint64_t kRestPerWait = 100;
  const std::uint64_t size = proc::Status(proc::living_thread(pid_)).number("VmLib");
  const std::uint64_t start = now();
  if (std::exchange(library_size_, size) == size && start < next_hooking_) return;
  ask(Listener::agent, pid_, Command::adopt);
  next_hooking_ = now() + (now() - start) * kRestPerWait;
}

void Attachment::prepare_threads_that_ran(const std::set<pid_t>& sampled) {
  constexpr std::size_t kMostAtOnce = 64;
  std::vector<pid_t> due;
  for (auto& [tid, thread] : unprepared_) {
    thread.done = thread.done || sampled.contains(thread.inner_tid);
    const auto schedule = thread.done ? std::nullopt : proc::schedule_of(tid);
    thread.done = !schedule;
    if (!schedule || std::exchange(thread.cpu, schedule->cpu) == schedule->cpu) continue;
    if (now() < thread.next_try || due.size() == kMostAtOnce || thread.cpu - thread.first_cpu < kMillisecond) continue;
    thread.next_try = now() + (10 * kMillisecond << std::min(thread.tries++, 10));
    due.push_back(tid);
  }
  if (due.empty()) return;
  // glibc blocks every signal in a thread that is starting, or is starting another. Such a one needs no stop by now.
  const StackRoom room(due.front());
  std::vector<pid_t> ready;
  std::vector<pid_t> to_stop;
  for (const pid_t tid : due) {
    const bool needs_stop = !room.is_known() || !can_take_setup_signal(tid, proc::Status(tid), room);
    (needs_stop ? to_stop : ready).push_back(tid);
  }
  if (!to_stop.empty()) {
    std::ranges::copy(
        visit_threads(pid_, to_stop, injection::Operation::register_thread, filters_on_service_thread(pid_)),
        std::back_inserter(ready));
  }
  protocol::Request request{.command = Command::adopt};
  for (const pid_t tid : ready) {
    unprepared_[tid].done = true;
    request.threads.add(unprepared_[tid].inner_tid);
  }
  if (request.threads.count != 0) ask(Listener::agent, pid_, request);
}

void Attachment::attach_again() try {
  *this = Attachment(pid_, store_fd_, options_, *outside_);
} catch (const Refusal& refusal) {
  stand_in_for_agent(*outside_, pid_, refusal.obstacle);
}

bool Attachment::follow_unseen_exec() {
  if (!program_.was_replaced()) return false;
  ProgramWatch next(pid_);
  if (const auto obstacle = obstacle_to_injecting(pid_); obstacle && obstacle->passing) return true;
  program_ = std::move(next);
  needs_threads_ = false;
  if (has_agent(proc::mappings_of(proc::living_thread(pid_)))) return true;  // The hooks have passed it on.
  // A set-user-ID program must not share a store with the user who ran it.
  if (program_.was_replaced() || proc::runs_privileged_program(pid_)) return true;
  try {
    if (!outside_->is_following(pid_)) attach_again();
  } catch (const std::runtime_error& error) {
    say_verbosely(error.what());  // The new program's time shows as unsampled.
  }
  return true;
}

void Attachment::update(const store::Store& store, const TrackedProcesses& processes) {
  constexpr std::uint64_t kSearchPeriod = 100 * kMillisecond;
  const auto living = processes.living().find(pid_);
  if (living == processes.living().end()) return;
  if (follow_unseen_exec() || !needs_threads_) return;
  if (process_ == store::kNoId) process_ = living->second;
  // After an `exec` the agent is preloaded, and sees every thread start.
  if (process_ != living->second || store.processes()[process_].replaced != 0) return;
  if (processes.find(process_)->last_ran < std::min(updated_at_, searched_at_)) return;
  if (now() - updated_at_ < 20'000 * unprepared_.size()) return;

  std::set<pid_t> sampled;
  store.header().used_slots.for_each([&](std::uint32_t index) {
    const std::uint64_t owner = store.slots()[index].owner;
    if (owner >> 32U == process_) sampled.insert(static_cast<pid_t>(owner));
  });
  try {
    if (now() - searched_at_ >= kSearchPeriod + 100'000 * seen_.size()) {
      find_new_threads(sampled);
      if (searched_at_ != 0) hook_new_libraries();
      searched_at_ = now();
    }
    prepare_threads_that_ran(sampled);
  } catch (const std::runtime_error&) {
    searched_at_ = now();  // It is ending, is stopped, or has changed its user. What is sampled stays so.
  }
  updated_at_ = now();
}

void Attachment::wind_down() try {
  const std::uint64_t round = round_of_crowd(pid_);
  if (round != 0 && !obstacle_to_asking(pid_) && ask(Listener::agent, pid_, Command::wind_down)) last_round_ = round;
} catch (const std::runtime_error& error) {
  say_verbosely(error.what());  // The time after each thread's latest sample shows as unsampled.
}

// The wait is measured in the process's CPU time, since a quota or other processes may leave it few of its CPUs.
void Attachment::await_last_samples() const {
  // A thread handles a tick when it next gets a CPU, so one that has none pending needs two turns.
  constexpr std::uint64_t kRoundsWithoutProgress = 2;
  constexpr std::uint64_t kMostRounds = 8;
  constexpr std::uint64_t kLongestWait = 15 * kSecond;
  const std::uint64_t pause = std::min(last_round_ / 16, 200 * kMillisecond);
  const std::uint64_t negligible = proc::Status(pid_).number("Threads") / 200;
  const std::uint64_t deadline = now() + kLongestWait;
  const std::uint64_t last_cpu = cpu_of(pid_) + kMostRounds * last_round_;
  std::uint32_t fewest = UINT32_MAX;
  for (std::uint64_t patience = last_cpu; now() < deadline && cpu_of(pid_) < std::min(patience, last_cpu);) {
    const bool has_dispersed = round_of_crowd(pid_) == 0;
    sleep_for(pause);
    const auto answer = obstacle_to_asking(pid_) ? std::nullopt : ask(Listener::agent, pid_, Command::wind_down);
    if (!answer || answer->reply.threads.count <= negligible) return;
    if (answer->reply.threads.count < fewest) {
      fewest = answer->reply.threads.count;
      patience = cpu_of(pid_) + kRoundsWithoutProgress * last_round_;
    } else if (has_dispersed) {
      return;
    }
  }
}

void Attachment::stop() const {
  try {
    if (last_round_ != 0) await_last_samples();
    if (!obstacle_to_asking(pid_)) ask(Listener::agent, pid_, Command::stop);
  } catch (const std::runtime_error&) {
    return;  // The agent also sees in the store that the profile is over.
  }
}

bool Attachment::is_catching_up() const {
  constexpr int kMostTries = 8;
  return needs_threads_ && std::ranges::any_of(unprepared_, [](const auto& entry) {
           return !entry.second.done && entry.second.tries < kMostTries && proc::Status(entry.first).state() == 'R';
         });
}

std::vector<Uncovered> Attachment::uncovered() const {
  std::vector<Uncovered> found;
  for (const auto& [tid, thread] : unprepared_) {
    found.push_back(
        {report::Marker::signal_blocked, process_, thread.inner_tid, thread.name, thread.cpu - thread.first_cpu});
  }
  return found;
}

}  // namespace stacktap
