// Tells the report which calls pass the hooks of `alloc` and `lock`.
#pragma once

#include "agent/patch/hook.h"
#include "core/arch/native/machine.h"
#include "core/store/records.h"

namespace stacktap::agent {

/// Whether some blocks of this process may be freed where no hook sees it.
inline constinit std::atomic<bool> frees_are_missed = false;

/// Notes a miss of `hook` in the module that holds `address`, once a profile. Hold `lifecycle_lock`.
void note_miss(store::Notice notice, Address address, const Hook& hook) noexcept;

}  // namespace stacktap::agent
