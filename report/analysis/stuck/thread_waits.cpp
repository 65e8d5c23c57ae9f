#include "report/analysis/stuck/thread_waits.h"

#include <fmt/core.h>

#include <set>

#include "report/analysis/function_names.h"
#include "report/text/function_name.h"
#include "report/text/printable.h"
#include "report/text/short_name.h"

namespace stacktap::report {
namespace {

struct Wording {
  std::string_view verb;
  std::string_view noun;  ///< Before the object.
  std::string_view role;  ///< Before the holder.
};

Wording wording_of(const ThreadWait& wait) {
  switch (wait.kind) {
    case WaitKind::mutex:
      return {"waits for", "mutex ", "held by"};
    case WaitKind::read_lock:
      return {"waits to read", "rwlock ", "held by"};
    case WaitKind::write_lock:
      return {"waits to write", "rwlock ", "held by"};
    case WaitKind::lock:
      return {"waits for", "lock ", "held by"};
    case WaitKind::file_lock:
      return {"waits for", "a lock on ", "held by"};
    case WaitKind::once:
      return {"waits for", "the initialization of ", "held by"};
    case WaitKind::output:
      return {"waits for room in", "", "read by"};
    case WaitKind::input:
      return {"waits for input from", "", "written by"};
    case WaitKind::connect:
      return {"waits to connect"};
    case WaitKind::accept:
      return {"waits for a connection on"};
    case WaitKind::events:
      return {wait.object.empty() ? "waits for a timeout or a signal" : "waits for events on"};
    case WaitKind::barrier:
      return {"waits at", "barrier "};
    case WaitKind::semaphore:
      return {"waits on", "semaphore "};
    case WaitKind::condition:
      return {"waits on", "condition "};
    case WaitKind::futex:
      return {"waits on", "futex "};
    case WaitKind::timer:
      return {"sleeps for a set time"};
    case WaitKind::signal:
      return {"waits for a signal"};
    default:
      return {};
  }
}

}  // namespace

ThreadWaits::ThreadWaits(const Profile& profile) : profile_(profile) {
  const Run& run = profile.run;
  std::vector<OwnCall> calls;
  for (const Total& total : run.waits) {
    WaitingThread thread{thread_wait_of(run, total.labels)};
    if (thread.tid == 0) continue;
    if (total.thread != kNone) {
      const Thread& known = run.threads[total.thread];
      thread.name = known.name;
      thread.pid = known.process == kNone ? 0 : run.processes[known.process].pid;
    }
    thread.stack = total.stack;
    if (calls.empty()) calls = own_calls(profile, Unnamed::with_caller);
    if (total.stack != kNone) thread.own = calls[total.stack];
    threads_.insert_or_assign(thread.tid, thread);
  }
}

std::vector<ThreadWaits::Threads> ThreadWaits::cycles() const {
  std::vector<Threads> cycles;
  std::set<std::int32_t> seen;
  for (auto first = threads_.begin(); first != threads_.end(); ++first) {
    Threads cycle;
    auto next = first;
    for (;
         next != threads_.end() && next->second.stuck == ThreadWait::Stuck::in_cycle && seen.insert(next->first).second;
         next = threads_.find(next->second.holder)) {
      cycle.push_back(&next->second);
    }
    if (!cycle.empty() && next == first) cycles.push_back(std::move(cycle));
  }
  return cycles;
}

std::vector<ThreadWaits::Threads> ThreadWaits::abandoned() const {
  std::map<std::pair<std::int32_t, std::string>, Threads> by_lock;
  for (const auto& [tid, thread] : threads_) {
    if (thread.stuck == ThreadWait::Stuck::holder_ended) by_lock[{thread.pid, thread.object}].push_back(&thread);
  }
  std::vector<Threads> locks;
  locks.reserve(by_lock.size());
  for (auto& [lock, waiters] : by_lock) locks.push_back(std::move(waiters));
  return locks;
}

std::string ThreadWaits::describe_thread(std::int32_t tid) const {
  const auto found = threads_.find(tid);
  if (found == threads_.end() || found->second.name.empty()) return fmt::format("thread {}", tid);
  return fmt::format("thread {} ({})", tid, printable(found->second.name));
}

std::string ThreadWaits::describe_place(const WaitingThread& thread) const {
  constexpr std::size_t kNameWidth = 60;
  const OwnCall& own = thread.own;
  if (own.function == kNone) return "";
  const std::string name = short_name(printable(brief_name(profile_.functions[own.function].name)), kNameWidth);
  return own.line.number == 0 || own.line.file == kNone
             ? " in " + name
             : fmt::format(" in {} ({})", name, printable(brief_place(profile_, own.line)));
}

std::string ThreadWaits::describe_object(const WaitingThread& thread) const {
  // A runtime gives a whole phrase, which no variable's name is: `the GIL`.
  const bool is_phrase = thread.object.starts_with("the ") || thread.object.starts_with("a ");
  return printable(fmt::format("{}{}{}{}", is_phrase ? "" : wording_of(thread).noun, thread.object,
                               thread.place.empty() || thread.object.empty() ? "" : " ", thread.place));
}

std::string ThreadWaits::describe_wait(const WaitingThread& thread) const {
  const Wording wording = wording_of(thread);
  std::string holder = printable(thread.holder_text);
  if (holder.empty() && thread.holder != 0) holder = describe_thread(thread.holder);
  if (thread.holder == thread.tid && thread.holder_text.empty()) holder = "itself";
  const char* timeout = thread.is_timed ? ", with a timeout" : "";
  if (thread.kind == WaitKind::join || thread.kind == WaitKind::child) {
    const char* somebody = thread.kind == WaitKind::join ? "a thread" : "a child";
    const bool is_vfork = thread.kind == WaitKind::child && thread.state == "disk";
    return fmt::format("waits for {}{} to {}{}", holder.starts_with("processes") ? "one of " : "",
                       holder.empty() ? somebody : holder, is_vfork ? "start its program" : "end", timeout);
  }
  const std::string object = describe_object(thread);
  if (thread.kind == WaitKind::call) {
    return fmt::format("waits {}{}{}", thread.call.empty() ? "outside any system call" : "in " + printable(thread.call),
                       object.empty()          ? ""
                       : thread.object.empty() ? ", "
                                               : " on ",
                       object);
  }
  std::string text = fmt::format("{}{}{}{}", wording.verb, object.empty() ? "" : " ", object, timeout);
  if (!holder.empty()) return fmt::format("{}, {} {}", text, wording.role, holder);
  return is_lock(thread.kind) ? text + ", whose holder is unknown" : text;
}

}  // namespace stacktap::report
