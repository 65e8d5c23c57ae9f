// Stands in for the parts of libunwind's static archive that lock, allocate, open files or are not
// position-independent.
//
// The linker takes from an archive only what is still undefined. With these names defined here, it takes the CFI
// interpreter alone, and leaves out libunwind's memory pools, its initialisation (which opens a pipe) and liblzma.
#include <libunwind.h>

#include <array>
#include <cstddef>

#include "core/store/slot_bitmap.h"
#include "core/unwind/cfi.h"
#include "core/unwind/libunwind_layout.h"

#define UNWI_ARCH_OBJ(name) UNW_PASTE(UNW_PASTE(UNW_PASTE(_UI, UNW_TARGET), _), name)

namespace {

// A step holds one block for the CIE and one per DW_CFA_remember_state in force. The larger kind has 200 bytes,
// and about 900 for the 97 registers of aarch64.
struct alignas(16) Block {
  std::array<std::byte, stacktap::unwind::Registers::kCount <= 17 ? 256 : 1024> bytes;
};
constexpr std::uint32_t kBlocks = 1024;
std::array<Block, kBlocks> blocks;
stacktap::store::SlotBitmap<kBlocks> used_blocks;

}  // namespace

void stacktap::unwind::reset_after_fork() noexcept {
  used_blocks.for_each([](std::uint32_t block) { used_blocks.release(block); });
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): libunwind chose the names.
#pragma GCC visibility push(hidden)
extern "C" {

void* UNWI_ARCH_OBJ(_mempool_alloc)(void* /*pool*/) {
  const auto block = used_blocks.take();
  return block ? &blocks[*block] : nullptr;
}
void UNWI_ARCH_OBJ(_mempool_free)(void* /*pool*/, void* block) {
  used_blocks.release(static_cast<std::uint32_t>(static_cast<Block*>(block) - blocks.data()));
}
char dwarf_cie_info_pool;
char dwarf_reg_state_pool;
sigset_t UNWI_ARCH_OBJ(full_mask);

// libunwind numbers the general registers as DWARF does. It may be built with room for 16 vector registers too.
extern constexpr std::array<std::uint8_t, 33> UNW_OBJ(dwarf_to_unw_regnum_map) = [] {
  std::array<std::uint8_t, 33> numbers{};
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<std::uint8_t>(i);
  return numbers;
}();

int UNW_OBJ(access_reg)(const stacktap::unwind::Cursor* cursor, unw_regnum_t number, unw_word_t* value, int write) {
  return write != 0 ? -UNW_EREADONLYREG : cursor->read(static_cast<unsigned>(number), *value);
}

// These serve libunwind's own caches.
void UNW_OBJ(fetch_frame)() {}
void UNW_OBJ(reuse_frame)() {}
void UNW_OBJ(stash_frame)() {}
void UNW_OBJ(tdep_stash_frame)() {}
int UNW_OBJ(cache_frame)() { return 0; }
long stacktap_no_mmap() { return -1; }
int stacktap_no_munmap() { return -1; }
long stacktap_no_syscall() { return -1; }
int stacktap_no_sigprocmask() { return -1; }
int stacktap_no_pthread_sigmask() { return -1; }
int stacktap_no_pthread_mutex_lock() { return -1; }
int stacktap_no_pthread_mutex_unlock() { return -1; }

bool UNW_OBJ(init_done) = true;
void UNW_OBJ(init)() {}
unw_addr_space_t unw_local_addr_space = nullptr;

int UNW_OBJ(Ifind_dynamic_proc_info)(unw_addr_space_t, unw_word_t, unw_proc_info_t*, int, void*) {
  return -UNW_ENOINFO;
}
void UNW_OBJ(Iput_dynamic_unwind_info)(unw_addr_space_t, unw_proc_info_t*, void*) {}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
