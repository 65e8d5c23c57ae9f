// Writes to a store as an agent would, so that the recorder's parts can be tested with no program to profile.
#pragma once

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "record/period/targets.h"
#include "record/system/clock.h"

namespace stacktap::test {

inline Fd store_for(std::initializer_list<Event> events) {
  Plan plan{.frames = 4096};
  for (const Event event : events) {
    plan.asked[plan.asked_count++] = event;
    plan.intervals[index_of(event)] = info_of(event).default_interval;
  }
  return make_store(plan);
}

/// Announces `pid` as an agent does, and returns its id.
inline store::Id announce(const store::Store& store, pid_t pid) {
  const store::Id id = ++store.header().processes_taken;
  store.processes()[id].pid_namespace = proc::own_pid_namespace();
  store.processes()[id].pid = pid;
  return id;
}

inline store::ThreadSlot& take_slot(const store::Store& store, store::Id process, pid_t tid) {
  store::ThreadSlot& slot = store.slots()[store.header().used_slots.take().value_or(0)];
  slot.owner = std::uint64_t{process} << 32U | static_cast<std::uint32_t>(tid);
  return slot;
}

/// Its stack is one marker, which needs no module.
inline store::Account account_in(const store::Store& store, Event event, std::uint64_t tag = 0) {
  return {.stack = store.intern_stack(std::array<store::Id, 1>{store::kTruncated}).id, .event = event, .tag = tag};
}

inline std::uint64_t weight_of(const report::Run& run, std::string_view event) {
  std::uint64_t weight = 0;
  for (const report::Total& total : run.totals) weight += run.events[total.event].name == event ? total.weight : 0;
  return weight;
}

/// A child of the test that sleeps, and has whatever store was mapped when it was made.
class Sleeper {
 public:
  Sleeper() : pid_(fork()) {
    while (pid_ == 0) pause();
    REQUIRE(pid_ > 0);
  }
  ~Sleeper() { end(); }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  void end() {
    if (!std::exchange(ended_, true)) kill(pid_, SIGKILL), waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_;
  bool ended_ = false;
};

}  // namespace stacktap::test
