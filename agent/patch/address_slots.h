// Hooks the calls that go through an address slot (GLOB_DAT), which may also be what `&malloc` reads.
//
// A slot is changed only if the module's code does nothing with it but call. Otherwise it keeps the function's address,
// and the calls are pointed at a second slot, which the agent maps nearby. Hold `lifecycle_lock` and a loader's lock.
#pragma once

#include <span>

#include "agent/patch/hook.h"
#include "core/unwind/elf_module.h"

namespace stacktap::agent {

struct AddressSlot {
  unwind::Address slot;
  const Hook* hook;
  const Hook::Copy* copy;
  // What the code does with it.
  unwind::Address last_call;
  unwind::Address last_read;
  unwind::Address calls_go_to;  ///< Where they are to be pointed; 0 to leave them.
};

/// Whether `hook_address_slots` has dealt with `slot`, and left it as it was.
[[nodiscard]] bool is_bypassed(const unwind::ElfModule& module, unwind::Address slot) noexcept;

// Each reads all of the module's code, unless `slots` is empty. Set the first three fields of each.
void hook_address_slots(const unwind::ElfModule& module, std::span<AddressSlot> slots) noexcept;
void unhook_bypassed_slots(const unwind::ElfModule& module, std::span<AddressSlot> slots) noexcept;

}  // namespace stacktap::agent
