#include "agent/patch/address_slots.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "agent/patch/misses.h"
#include "agent/patch/slot_writes.h"
#include "core/arch/native/slot_uses.h"

namespace stacktap::agent {
namespace {

struct Bypass {
  Address slot;
  Address
      second_slot;  ///< 0 if none was needed or there was no room. Never unmapped: a thread may be about to read it.
  /// One use of the slot as it was left. A library that is loaded again has lost the change.
  Address witness;
  std::int32_t witness_distance;
};
constinit std::array<Bypass, 256> bypass_table{};
constinit std::size_t bypass_count = 0;

std::span<Bypass> bypasses() noexcept { return {bypass_table.data(), bypass_count}; }

Bypass* find_bypass(Address slot) noexcept {
  const auto found = std::ranges::find(bypasses(), slot, &Bypass::slot);
  return found != bypasses().end() ? &*found : nullptr;
}

Bypass* find_or_add_bypass(Address slot) noexcept {
  if (Bypass* known = find_bypass(slot)) return known;
  return bypass_count < bypass_table.size() ? &(bypass_table[bypass_count++] = {.slot = slot}) : nullptr;
}

/// Below the module, since the heap and the stack grow in the room above. 0 if there is none.
Address map_second_slot(Address slot) noexcept {
  for (const Bypass& other : bypasses()) {
    if (other.second_slot != 0 && other.slot / kPage == slot / kPage) return other.second_slot + (slot - other.slot);
  }
  for (Address steps = 1; steps <= kMostSlotSteps && (steps + 1) * kSlotStep < slot; ++steps) {
    const Address wanted = slot - steps * kSlotStep;
    const long page = raw_syscall(SYS_mmap, wanted & ~(kPage - 1), kPage, PROT_READ,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (static_cast<Address>(page) / kPage == wanted / kPage) return wanted;
    if (page > 0) raw_syscall(SYS_munmap, page, kPage);
  }
  return 0;
}

bool set_second_slot(Address slot, void* function) noexcept {
  if (slot == 0 || raw_syscall(SYS_mprotect, slot & ~(kPage - 1), kPage, PROT_READ | PROT_WRITE) != 0) return false;
  std::atomic_ref(*reinterpret_cast<void**>(slot)).store(function);
  raw_syscall(SYS_mprotect, slot & ~(kPage - 1), kPage, PROT_READ);
  return true;
}

/// Calls `visit(AddressSlot&, SlotUse)`. False if the code may have other uses.
template <class Visit>
bool visit_uses(const unwind::ElfModule& module, std::span<AddressSlot> slots, Visit visit) noexcept {
  const auto [lowest, highest] = std::ranges::minmax(slots, {}, &AddressSlot::slot);
  bool sees_all = true;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const Address begin = module.bias + segment.p_vaddr;
    const Address end = begin + segment.p_filesz;
    for (Address page = begin & ~(kPage - 1); page < end; page += kPage) {
      if (!is_readable(page)) return false;
    }
    sees_all &= for_each_slot_use(begin, end, lowest.slot, highest.slot, [&](const SlotUse& use) {
      const auto used = std::ranges::find(slots, use.slot, &AddressSlot::slot);
      if (used != slots.end()) visit(*used, use);
    });
  }
  return sees_all;
}

/// Writes as a debugger does, so that no page of code is ever writable. Clears `calls_go_to` where that fails.
void move_calls(const unwind::ElfModule& module, std::span<AddressSlot> slots) noexcept {
  if (std::ranges::count(slots, Address{0}, &AddressSlot::calls_go_to) == std::ssize(slots)) return;
  const long memory = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDWR | O_CLOEXEC);
  visit_uses(module, slots, [&](AddressSlot& slot, const SlotUse& use) {
    if (!use.is_call || slot.calls_go_to == 0) return;
    const auto change = move_use(use, slot.calls_go_to);
    if (!change || raw_syscall(SYS_pwrite64, memory, &change->value, 1, change->address) != 1) slot.calls_go_to = 0;
  });
  if (memory >= 0) raw_syscall(SYS_close, memory);
}

}  // namespace

bool is_bypassed(const unwind::ElfModule& module, Address slot) noexcept {
  const Bypass* bypass = find_bypass(slot);
  return bypass != nullptr && module.segment_at(bypass->witness, sizeof(std::int32_t), PF_X) != nullptr &&
         is_readable(bypass->witness) && distance_at(bypass->witness) == bypass->witness_distance;
}

void hook_address_slots(const unwind::ElfModule& module, std::span<AddressSlot> slots) noexcept {
  if (slots.empty()) return;
  const bool sees_all = visit_uses(module, slots, [](AddressSlot& slot, const SlotUse& use) {
    (use.is_call ? slot.last_call : slot.last_read) = use.distance;
  });
  const auto only_calls = [&](const AddressSlot& slot) { return sees_all && slot.last_read == 0; };
  for (AddressSlot& slot : slots) {
    if (only_calls(slot)) {
      if (slot.last_call != 0) queue_slot_write({slot.slot, slot.copy->next, slot.copy->replacement, slot.hook});
    } else if (Bypass* bypass = find_or_add_bypass(slot.slot); bypass != nullptr && slot.last_call != 0) {
      if (bypass->second_slot == 0) bypass->second_slot = map_second_slot(slot.slot);
      if (set_second_slot(bypass->second_slot, slot.copy->replacement)) slot.calls_go_to = bypass->second_slot;
    }
  }
  move_calls(module, slots);
  for (const AddressSlot& slot : slots) {
    if (only_calls(slot)) continue;
    const bool failed = slot.calls_go_to == 0 && (slot.last_call != 0 || slot.last_read == 0);
    note_miss(failed ? store::Notice::calls_not_hooked : store::Notice::address_taken, slot.slot, *slot.hook);
    if (Bypass* bypass = find_bypass(slot.slot)) {
      bypass->witness = slot.last_call != 0 ? slot.last_call : slot.last_read;
      if (bypass->witness != 0) bypass->witness_distance = distance_at(bypass->witness);
    }
  }
}

void unhook_bypassed_slots(const unwind::ElfModule& module, std::span<AddressSlot> slots) noexcept {
  std::size_t moved = 0;
  for (const AddressSlot& slot : slots) {
    Bypass& bypass = *find_bypass(slot.slot);
    bypass.witness = 0;
    // In case the code can no longer be written.
    if (set_second_slot(bypass.second_slot, *reinterpret_cast<void**>(bypass.slot))) {
      slots[moved++] = {.slot = bypass.second_slot, .calls_go_to = bypass.slot};
    }
  }
  move_calls(module, slots.first(moved));
}

}  // namespace stacktap::agent
