// The Go code in this process. Async-signal-safe.
#pragma once

#include "core/runtimes/go/table.h"

namespace stacktap::agent {

/// The table of a module that has Go's build id, for the first few such modules. The first call for one searches its
/// data, through `probed`, which must never fault.
[[nodiscard]] std::optional<runtimes::go::TableLayout> go_table_of(const unwind::ElfModule& module,
                                                                   unwind::Memory& probed) noexcept;

}  // namespace stacktap::agent
