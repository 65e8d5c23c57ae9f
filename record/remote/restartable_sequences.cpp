#include "record/remote/restartable_sequences.h"

#include <linux/rseq.h>

#include <algorithm>

namespace stacktap {

// A descriptor holds addresses that the loader relocates, so it lies in a writable segment, at a multiple of its size.
bool may_be_in_restartable_sequence(RemoteProcess& process, Address pc) {
  constexpr std::size_t kMostAtOnce = 2048;
  const RemoteModule* module = process.module_at(pc);
  if (module == nullptr) return true;
  const unwind::ElfModule elf = module->elf();
  const auto surrounds_pc = [&](const rseq_cs& sequence) {
    return sequence.version == 0 && pc - sequence.start_ip < sequence.post_commit_offset &&
           elf.segment_at(sequence.start_ip, sequence.post_commit_offset, PF_X) != nullptr &&
           elf.segment_at(sequence.abort_ip, 1, PF_X) != nullptr;
  };
  std::vector<rseq_cs> batch;
  for (const Elf64_Phdr& segment : elf.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const Address start = elf.bias + segment.p_vaddr;
    const Address end = (start + segment.p_filesz) / sizeof(rseq_cs);
    for (Address next = start / sizeof(rseq_cs); next < end; next += batch.size()) {
      batch.resize(std::min<Address>(end - next, kMostAtOnce));
      if (!process.read(next * sizeof(rseq_cs), std::as_writable_bytes(std::span(batch))) ||
          std::ranges::any_of(batch, surrounds_pc))
        return true;
    }
  }
  return false;
}

}  // namespace stacktap
