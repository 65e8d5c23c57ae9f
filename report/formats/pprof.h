// A Profile as plain pprof, with the sample types that Go's profiles have.
#pragma once

#include <span>
#include <string>

#include "report/model/profile.h"

namespace stacktap::report {

/// Gzipped. The first of `events` is the default sample type; `alloc` or one of its measures brings the others along.
[[nodiscard]] std::string encode_pprof(const Profile& profile, std::span<const Index> events);

}  // namespace stacktap::report
