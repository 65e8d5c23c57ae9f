// Puts a total's tag into words.
#pragma once

#include "core/store/records.h"
#include "core/store/tags.h"
#include "report/model/run.h"

namespace stacktap {

[[nodiscard]] std::string name_of_call(long number);

[[nodiscard]] report::Labels labels_of(store::WallTag tag);

/// For `cpu` time in the kernel. `call` is the number of the system call, if that is known.
[[nodiscard]] report::Labels kernel_labels(std::uint64_t tag, std::optional<int> call);

/// For a lock in a module's data, the symbolizer replaces the address with a name.
[[nodiscard]] report::Labels lock_labels(std::uint64_t tag);

[[nodiscard]] report::Labels labels_of(const store::LabelRecord& record);

}  // namespace stacktap
