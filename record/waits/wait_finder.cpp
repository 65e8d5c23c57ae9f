#include "record/waits/wait_finder.h"

#include <fmt/core.h>

#include "record/system/target.h"
#include "record/waits/call_waits.h"
#include "record/waits/refused_mutex.h"
#include "report/model/labels.h"
#include "report/text/quantities.h"

namespace stacktap {
namespace {

/// A thread's own file, since that of the process adds up all its threads. Empty if it has ended.
std::string state_of(ThreadId thread) {
  const std::string stat = proc::read(thread.pid, fmt::format("task/{}/stat", thread.tid));
  const std::string_view state = proc::stat_field(stat, 3);
  if (state.empty() || state == "Z" || state == "X") return "";
  if (state == "T" || state == "t") return report::kStopped;
  return state == "R" ? report::kRunning : state == "D" ? report::kDiskWait : report::kSleeping;
}

std::string place_of(RemoteProcess& process, Address address) {
  const proc::Mapping* mapping = proc::mapping_at(process.mappings(), address);
  if (mapping == nullptr || module_of_variable(process, address) != nullptr) return "";
  if (mapping->path == "[heap]") return "on the heap";
  if (mapping->path == "[stack]") return "on the main thread's stack";
  if (mapping->path == "/dev/zero" || mapping->path.starts_with("/SYSV")) return "in shared memory";
  return mapping->path.starts_with('/') ? "in " + mapping->path : "";
}

/// The threads that their own processes know as `inner_tid`, of those that have the file of `shared` mapped.
std::vector<ThreadId> sharers_called(pid_t inner_tid, const proc::Mapping& shared) {
  std::vector<ThreadId> found;
  for (const pid_t pid : proc::all_processes()) {
    if (std::ranges::count(proc::mappings_of(pid), shared.inode, &proc::Mapping::inode) == 0) continue;
    for (const pid_t tid : proc::threads_of(pid)) {
      if (const proc::Status status(tid); status.inner_id() == inner_tid && !status.ended())
        found.push_back({pid, tid});
    }
  }
  return found;
}

}  // namespace

WaitFinder::Process::Process(pid_t pid)
    : remote(pid), in_other_namespace(proc::Status(pid).numbers("NSpid").size() > 1) {}

pid_t WaitFinder::Process::find_thread(pid_t inner_tid) {
  if (in_other_namespace && !outer_tids.contains(inner_tid)) {
    for (const pid_t tid : proc::threads_of(remote.pid())) outer_tids[proc::Status(tid).inner_id()] = tid;
  }
  const pid_t tid = in_other_namespace ? outer_tids[inner_tid] : inner_tid;
  return state_of({remote.pid(), tid}).empty() ? 0 : tid;
}

WaitFinder::Process* WaitFinder::open(pid_t pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  try {
    if (is_new) entry->second = std::make_unique<Process>(pid);
  } catch (const std::system_error&) {
    return nullptr;
  }
  return entry->second.get();
}

void WaitFinder::find_holder(Process& process, const FutexWait& futex, ThreadLook& look) {
  report::ThreadWait& wait = look.wait;
  look.holder = {look.thread.pid, process.find_thread(futex.holder)};
  wait.holder = look.holder.tid;
  if (wait.holder != 0 || futex.kind == report::WaitKind::join) return;

  // A private lock keeps the id of a thread that held it when the process was forked.
  const proc::Mapping* mapping = proc::mapping_at(process.remote.mappings(), futex.address);
  const bool is_shared = futex.is_shared && mapping != nullptr && mapping->inode != 0;
  const proc::Status namesake(process.in_other_namespace ? 0 : futex.holder);
  const auto elsewhere = static_cast<pid_t>(namesake.ended() ? 0 : namesake.number("Tgid"));
  if (is_shared) {
    const auto sharers =
        elsewhere != 0 ? std::vector<ThreadId>{{elsewhere, futex.holder}} : sharers_called(futex.holder, *mapping);
    if (sharers.size() == 1) {
      look.holder = sharers.front();
      wait.holder = look.holder.tid;
      wait.holder_text = fmt::format("thread {} of process {}", wait.holder, describe_process(look.holder.pid));
    }
    if (!sharers.empty()) return;
  }
  look.has_holder_ended = true;
  wait.holder = process.in_other_namespace ? 0 : futex.holder;
  wait.holder_text = elsewhere != 0
                         ? fmt::format("thread {} of process {} at the time of a fork, which did not copy it",
                                       futex.holder, describe_process(elsewhere))
                         : fmt::format("thread {}{}, which has ended", futex.holder,
                                       process.in_other_namespace ? " of its PID namespace" : "");
}

void WaitFinder::describe_futex(Process& process, FutexWait futex, ThreadLook& look) {
  report::ThreadWait& wait = look.wait;
  const auto inner_tid = [&] { return process.in_other_namespace ? proc::Status(wait.tid).inner_id() : wait.tid; };
  if (futex.is_refused) find_refused_mutex(process.remote, inner_tid(), futex);
  if (!process.runtimes) process.runtimes = runtime_waits_of(process.remote);
  for (const RuntimeWaits& explain : *process.runtimes) {
    const auto explained = explain({inner_tid(), *look.call, futex});
    if (!explained) continue;
    futex = {.kind = explained->kind, .holder = explained->holder, .is_timed = explained->is_timed};
    wait.object = explained->object;
    break;
  }
  wait.kind = futex.kind;
  wait.is_timed = futex.is_timed;
  if (futex.holder != 0) find_holder(process, futex, look);
  if (futex.readers != 0)
    wait.holder_text = report::format_count(futex.readers, "reader") + " (unknown: a rwlock does not record them)";
  // The kernel gives such a mutex to a waiter before that returns, and lets no thread wait for its own.
  if (look.holder == look.thread && futex.is_handed_over) look.holder = {}, wait.holder = 0;
  look.is_passive = !futex.is_timed && (futex.kind == report::WaitKind::join || (!futex.is_shared && wait.holder == 0));

  if (futex.is_refused && futex.address == 0) wait.object = "a mutex that the kernel has refused it for good";
  if (futex.address == 0 || futex.kind == report::WaitKind::join) return;
  look.address = futex.address;
  wait.object = fmt::format("{:#x}", futex.address);
  if (detail_ == Detail::all || futex.holder != 0) wait.place = place_of(process.remote, futex.address);
}

ThreadLook WaitFinder::look(ThreadId thread) {
  ThreadLook look{.thread = thread, .turns = proc::schedule_of(thread.tid).value_or(proc::Schedule{}).turns};
  look.wait.tid = thread.tid;
  look.wait.state = state_of(thread);
  if (look.wait.state.empty() || look.wait.state == report::kRunning) return look;
  Process* process = open(thread.pid);
  if (process != nullptr) look.call = proc::blocked_at(thread.tid);
  if (!look.call) return look;

  RemoteMemory memory(process->remote.memory_file());
  const auto futex = read_futex_wait(*look.call, memory);
  look.call->number = original_call(*look.call, memory);
  if (futex) {
    describe_futex(*process, *futex, look);
  } else if (!find_holding_processes(look, memory, descriptors_) && detail_ == Detail::all) {
    describe_other_wait(look, memory, descriptors_);
  }
  if (look.wait.state == report::kDiskWait && detail_ == Detail::all) {
    const std::string function = proc::read(thread.tid, "wchan");
    if (function.size() > 1) look.wait.place = "in the kernel's " + function;
  }
  return look;
}

}  // namespace stacktap
