// A module's file, put together again from the memory of a process that has it loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "record/system/fd.h"
#include "record/system/procfs.h"

namespace stacktap {

/// An ELF image without sections of the module at `address`: its code, build id, dynamic symbols and unwind table,
/// and none of its variables. Empty if the memory may not be read.
[[nodiscard]] Fd copy_module_image(pid_t tid, const std::vector<proc::Mapping>& mappings, std::uint64_t address);

}  // namespace stacktap
