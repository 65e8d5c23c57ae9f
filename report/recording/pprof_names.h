// pprof's conventional names for our events and threads.
#pragma once

#include <array>
#include <string_view>

#include "report/model/labels.h"

namespace stacktap::report {

inline constexpr const char* kLiveObjects = "alloc:live_objects";

struct SampleTypeName {
  std::string_view event;
  std::string_view type;
};

/// In the order of Go's heap profiles.
inline constexpr std::array kHeapTypes = {
    SampleTypeName{kAllocatedObjects, "alloc_objects"}, SampleTypeName{"alloc", "alloc_space"},
    SampleTypeName{kLiveObjects, "inuse_objects"}, SampleTypeName{kLiveBytes, "inuse_space"}};
inline constexpr SampleTypeName kLockType = {"lock", "delay"};
inline constexpr const char* kLockCountType = "contentions";
inline constexpr const char* kCountType = "samples";

inline constexpr const char* kThreadNameKey = "thread";
inline constexpr const char* kThreadIdKey = "tid";
inline constexpr const char* kProcessNameKey = "process";
inline constexpr const char* kProcessIdKey = "pid";

/// Our name for a sample type; `type` itself if we have none.
[[nodiscard]] inline std::string_view event_of_sample_type(std::string_view type) {
  for (const SampleTypeName& name : kHeapTypes) {
    if (name.type == type) return name.event;
  }
  return type == kLockType.type ? kLockType.event : type;
}

}  // namespace stacktap::report
