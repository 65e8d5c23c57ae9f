#include "agent/sample/go_modules.h"

#include <atomic>

#include "core/arch/native/platform.h"

namespace stacktap::agent {
namespace {

using unwind::Address;

/// A Go library is never unloaded, so the address of its program headers names it for good.
struct GoModule {
  std::atomic<const Elf64_Phdr*> segments = nullptr;
  std::atomic<bool> is_searched = false;
  std::optional<runtimes::go::TableLayout> table;
};
constinit std::array<GoModule, 8> go_modules{};

bool has_go_note(const unwind::ElfModule& module) noexcept {
  constexpr std::uint32_t kGo = 0x6f47;  // "Go"
  constexpr Address kAlignment = 4;
  for (const Elf64_Phdr& segment : module.segments) {
    const Address start = module.bias + segment.p_vaddr;
    if (segment.p_type != PT_NOTE || start % kAlignment != 0 ||
        module.segment_at(start, segment.p_memsz, PF_R) == nullptr)
      continue;
    for (Address at = 0; at + sizeof(Elf64_Nhdr) + sizeof kGo <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(start + at);
      if (*reinterpret_cast<const std::uint32_t*>(note + 1) == kGo) return true;
      for (const Address size : {note->n_namesz, note->n_descsz}) at += (size + kAlignment - 1) & ~(kAlignment - 1);
      at += sizeof *note;
    }
  }
  return false;
}

}  // namespace

std::optional<runtimes::go::TableLayout> go_table_of(const unwind::ElfModule& module, unwind::Memory& probed) noexcept {
  if (!kRunsX86Code || !has_go_note(module)) return std::nullopt;
  for (GoModule& known : go_modules) {
    const Elf64_Phdr* owner = nullptr;
    const bool is_first = known.segments.compare_exchange_strong(owner, module.segments.data());
    if (!is_first && owner != module.segments.data()) continue;
    if (known.is_searched.load(std::memory_order_acquire)) return known.table;
    // A thread that meets another's search makes its own, since it may not wait.
    const auto table = runtimes::go::find_table(module, probed);
    if (is_first) {
      known.table = table;
      known.is_searched.store(true, std::memory_order_release);
    }
    return table;
  }
  return std::nullopt;
}

}  // namespace stacktap::agent
