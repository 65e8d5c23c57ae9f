#include "attach/inject/trampoline.h"

#include <algorithm>

#include "record/system/errors.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): labels in trampoline.S.
extern "C" const std::byte stacktap_trampoline_start[], stacktap_trampoline_entry[], stacktap_trampoline_mapped[],
    stacktap_trampoline_run_steps[], stacktap_trampoline_after_transfer[], stacktap_trampoline_end[],
    stacktap_trampoline_stub[], stacktap_trampoline_stub_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace stacktap {
namespace {

std::span<const std::byte> code() { return {&stacktap_trampoline_start[0], &stacktap_trampoline_end[0]}; }

Address offset_of(const std::byte* label) { return static_cast<Address>(label - code().data()); }

bool is_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

Trampoline::Trampoline(RemoteProcess& process, Room need) : process_(process) {
  constexpr std::size_t kMarkSize = 8;
  const auto page_size = static_cast<Address>(getpagesize());
  // These three are never unloaded. Where a linker put other sections' bytes there, they are unused at this address.
  for (const bool needs_zeroes : {true, false}) {
    Address most_room = 0;
    for (RemoteModule* module : {process.loader(), process.libc(), process.program()}) {
      if (module == nullptr) continue;
      for (const Elf64_Phdr& segment : module->elf().segments) {
        const Address start = (module->elf().bias + segment.p_vaddr + segment.p_memsz + 15) / 16 * 16;
        const Address room = (page_size - start % page_size) % page_size;
        std::vector<std::byte> present(code().size());
        if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X) || room < present.size() ||
            room <= most_room || !process.read(start, present)) {
          continue;
        }
        // Code that was copied to huge pages may end sooner, or be shared.
        const proc::Mapping* mapping = proc::mapping_at(process.mappings(), start);
        if (mapping == nullptr || mapping->path != module->path() || mapping->path == "/dev/zero") continue;
        const bool marked = std::ranges::equal(std::span(present).first(kMarkSize), code().first(kMarkSize));
        if (marked ? !std::ranges::equal(present, code()) : needs_zeroes && !is_zero(present)) continue;
        start_ = start;
        room_end_ = start + (most_room = room);
      }
    }
    if (start_ != 0) return;
  }
  if (need == Room::needed) fail("its code has no spare room for {} bytes of stacktap's", code().size());
}

Address Trampoline::entry() const { return start_ + offset_of(&stacktap_trampoline_entry[0]); }
Address Trampoline::mapped() const { return start_ + offset_of(&stacktap_trampoline_mapped[0]); }
Address Trampoline::run_steps() const { return start_ + offset_of(&stacktap_trampoline_run_steps[0]); }
bool Trampoline::contains(Address address) const { return address >= start_ && address < room_end_; }

Address Trampoline::after_transfer() const { return start_ + offset_of(&stacktap_trampoline_after_transfer[0]); }

bool Trampoline::is_running(const ThreadRegisters& registers) const {
  const Address pc = was_interrupted(registers) ? call_of(registers)->pc : unwind_registers(registers).pc();
  return contains(pc) && pc != after_transfer();
}

void Trampoline::install() const {
  std::vector<std::byte> present(code().size());
  if (process_.read(start_, present) && std::ranges::equal(present, code())) return;
  std::vector<std::byte> fresh(room_end_ - start_);
  std::ranges::copy(code(), fresh.begin());
  if (!process_.write(start_, fresh)) fail_with_errno("cannot write to its code");
}

bool Trampoline::divert_return(Address slot) const {
  install();
  Address returns_to = 0;
  if (!process_.read(slot, writable_bytes_of(returns_to)) || contains(returns_to)) return false;
  std::vector<std::byte> stub(&stacktap_trampoline_stub[0], &stacktap_trampoline_stub_end[0]);

  // A stub is written once, and serves every later return to the same place.
  std::vector<std::byte> present(stub.size());
  for (Address at = start_ + code().size(); at + stub.size() <= room_end_; at += stub.size()) {
    fill_stub(stub, at, returns_to);
    if (!process_.read(at, present)) break;
    if (present == stub || (is_zero(present) && process_.write(at, stub))) return process_.write(slot, bytes_of(at));
  }
  return false;
}

}  // namespace stacktap
