#include "attach/control/attachment.h"

#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "attach/control/agent.h"
#include "attach/control/without_agent.h"
#include "record/remote/remote_process.h"
#include "record/remote/stop_effects.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

using protocol::Command;
using protocol::Listener;

/// Whether the process has touched any of the `size` bytes at `start`.
bool has_touched(pid_t tid, std::uint64_t start, std::uint64_t size) {
  const auto page_size = static_cast<std::uint64_t>(getpagesize());
  constexpr unsigned kPresentOrSwappedShift = 62;
  const Fd page_map(open(fmt::format("/proc/{}/pagemap", tid).c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<std::uint64_t> pages((size + page_size - 1) / page_size);
  const auto offset = static_cast<off_t>(start / page_size * sizeof pages[0]);
  return pread(page_map.get(), pages.data(), pages.size() * sizeof pages[0], offset) > 0 &&
         std::ranges::any_of(pages, [](std::uint64_t page) { return page >> kPresentOrSwappedShift != 0; });
}

/// The first signal's frame goes on the thread's own stack, so there must be no doubt that it fits.
bool may_lack_stack_room(pid_t tid, const std::optional<proc::BlockedAt>& call,
                         const std::vector<proc::Mapping>& mappings) {
  constexpr std::uint64_t kRoomyStack = 128 * 1024;
  constexpr std::uint64_t kRoomyHeadroom = 32 * 1024;
  if (const proc::Mapping* stack = call ? proc::mapping_at(mappings, call->sp) : nullptr) {
    if (stack->path != "[stack]" && call->sp - stack->start < kRoomyHeadroom) return true;
  }
  // glibc registers this list in the thread's control block, which lies at the top of its stack.
  std::uint64_t list = 0;
  std::size_t size = 0;
  syscall(SYS_get_robust_list, tid, &list, &size);
  const proc::Mapping* stack = proc::mapping_at(mappings, list);
  return stack != nullptr && (list - stack->start < kRoomyStack || has_touched(tid, stack->start, kRoomyHeadroom));
}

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

}  // namespace

bool Attachment::can_take_setup_signal(pid_t tid, const proc::Status& status,
                                       const std::vector<proc::Mapping>& mappings) const {
  const std::uint64_t telling = handled_on_signal_stack_ | std::uint64_t{1} << (kSetupSignal - 1);
  const auto call = proc::blocked_at(tid);
  const bool blocks = (status.number("SigBlk", 16) & telling) != 0 || (call && hides_signal_mask(*call));
  return !has_fibers_ && !blocks && (tid == pid_ || !may_lack_stack_room(tid, call, mappings));
}

Attachment::Attachment(pid_t pid, int store_fd, const InjectOptions& options, OutsideSource& outside)
    : pid_(pid), store_fd_(store_fd), options_(options), outside_(&outside), program_(pid) {
  const protocol::Request request{.command = options.is_child ? Command::start_unless_traced : Command::start,
                                  .awaited_signals = signals_with_descriptors(pid)};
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

void Attachment::find_new_threads(const std::set<pid_t>& sampled) {
  protocol::Request request{.command = Command::adopt};
  std::set<pid_t> present;
  std::vector<proc::Mapping> mappings;
  for (const pid_t tid : proc::threads_of(pid_)) {
    if (request.threads.count == request.threads.ids.size()) break;
    present.insert(tid);
    if (seen_.contains(tid)) continue;
    const proc::Status status(tid);
    const std::string name = proc::name_of(tid);
    if (status.ended() || sampled.contains(status.inner_id()) || name == protocol::kServiceThreadName ||
        name.starts_with("iou-")) {
      continue;
    }
    if (mappings.empty()) mappings = proc::mappings_of(tid);
    if (!can_take_setup_signal(tid, status, mappings)) {
      const std::uint64_t cpu = proc::schedule_of(tid).value_or(proc::Schedule{}).cpu;
      unprepared_[tid] = {status.inner_id(), name, cpu, cpu};
    } else {
      request.threads.add(status.inner_id());
    }
  }
  if (request.threads.count == 0 || ask(Listener::agent, pid_, request)) seen_ = std::move(present);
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
  const auto mappings = proc::mappings_of(due.front());
  std::vector<pid_t> ready;
  std::vector<pid_t> to_stop;
  for (const pid_t tid : due) {
    const bool needs_stop = mappings.empty() || !can_take_setup_signal(tid, proc::Status(tid), mappings);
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

void Attachment::stop() const {
  try {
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
