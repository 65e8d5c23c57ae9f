// Changes slots whatever the protection of their pages is now, and leaves that as it was. Hold `lifecycle_lock`, and
// one of the loader's locks from the first call until the flush.
#pragma once

#include "agent/patch/hook.h"
#include "core/arch/native/machine.h"

namespace stacktap::agent {

struct SlotWrite {
  Address slot;
  void* expected;  ///< A slot that holds something else by then is left alone.
  void* value;
  const Hook* installs;  ///< For the note if it fails; null when a hook is taken out.
};

void queue_slot_write(const SlotWrite& write) noexcept;
/// Returns whether a hook was left out since the last call, because the loader had bound its slot meanwhile.
bool flush_slot_writes() noexcept;

}  // namespace stacktap::agent
