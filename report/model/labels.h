// The labels that stacktap's own events put on samples, and the names of an event's further measures.
#pragma once

#include <algorithm>
#include <string_view>

#include "report/model/profile.h"

namespace stacktap::report {

inline constexpr const char* kStateLabel = "state";
inline constexpr const char* kRunning = "running";
inline constexpr const char* kRunnable = "runnable";
inline constexpr const char* kSleeping = "sleeping";
inline constexpr const char* kDiskWait = "disk";
inline constexpr const char* kGilWait = "gil";
inline constexpr const char* kCallLabel = "syscall";
inline constexpr const char* kLockWaitCall = "futex (lock)";

inline constexpr const char* kPageFaultCall = "page fault";
inline constexpr const char* kUnknownCall = "system call";
inline constexpr const char* kLockLabel = "lock";
inline constexpr const char* kLockKindLabel = "lock_kind";

/// An event named `alloc:live` is the measure `live` of the event `alloc`.
inline constexpr const char* kLiveBytes = "alloc:live";
inline constexpr const char* kAllocatedObjects = "alloc:objects";
/// The stacks that held locks, weighted by the waiting that others did meanwhile.
inline constexpr const char* kLockHolders = "lock:holders";

[[nodiscard]] inline std::string_view base_name(const Event& event) {
  if (event.name == kLockHolders) return "lock";
  return event.name.starts_with("alloc:") ? "alloc" : std::string_view(event.name);
}

/// Empty if the total has no such label.
[[nodiscard]] inline std::string_view label_of(const Run& run, Index labels, std::string_view key) {
  if (labels == kNone) return {};
  const auto found = std::ranges::find(run.labels[labels], key, &Labels::value_type::first);
  return found == run.labels[labels].end() ? std::string_view() : found->second;
}

/// Whether the total's timeline entries are waits, each of which lasted for its weight until its time.
[[nodiscard]] inline bool is_wait(const Run& run, const Total& total) {
  const std::string_view state = label_of(run, total.labels, kStateLabel);
  const Event& event = run.events[total.event];
  return measures_time(event) && (event.name == "lock" || (!state.empty() && state != kRunning));
}

}  // namespace stacktap::report
