// Gathers the unwind rules that a walk cannot find in a module's memory.
#pragma once

#include <string>

#include "report/symbols/elf/debug_files.h"

namespace stacktap {

/// The bytes of an `unwind::CopiedTable`, from an `.eh_frame` that has no index, and from the `.debug_frame` of the
/// image or of its debug file. Empty if there is neither. The files may hold anything.
[[nodiscard]] std::string copy_frame_rules(const report::ElfFile& image, const report::WantedModule& module);

}  // namespace stacktap
