// What a process leaves for the recorder as it exits, since /proc forgets it as soon as it is reaped.
#pragma once

#include <optional>

#include "core/store/records.h"

namespace stacktap::agent {

/// Async-signal-safe.
void write_exit_record(store::ExitRecord& record, std::optional<int> code) noexcept;

}  // namespace stacktap::agent
