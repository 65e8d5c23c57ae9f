#include "agent/glibc/glibc.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <ucontext.h>

#include <array>
#include <span>

#include "agent/glibc/dynamic_section.h"
#include "agent/glibc/module_list.h"
#include "agent/glibc/symbols.h"
#include "core/unwind/elf_module.h"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace stacktap::agent {
namespace {

template <class Pointer>
bool bind_to(Pointer& pointer, void* address) noexcept {
  pointer = reinterpret_cast<Pointer>(address);
  return address != nullptr;
}

/// Before 2.34 the count is private to libpthread. Its address is in the table of pointers that libpthread hands to
/// libc, just before `__pthread_unwind`.
unsigned* find_private_thread_count(const link_map& library) noexcept {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(library.l_addr);
  const unwind::ElfModule elf{library.l_addr,
                              {reinterpret_cast<const Elf64_Phdr*>(library.l_addr + header->e_phoff), header->e_phnum}};
  const Elf64_Phdr* constants = elf.segment_of_type(PT_GNU_RELRO);
  if (constants == nullptr) return nullptr;
  const auto landmark = reinterpret_cast<Address>(DynamicSection(library).find("__pthread_unwind"));
  const std::span words(reinterpret_cast<const Address*>(elf.bias + constants->p_vaddr),
                        constants->p_memsz / unwind::kWord);
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i] == landmark && elf.segment_at(words[i - 1], sizeof(unsigned), PF_W) != nullptr) {
      return reinterpret_cast<unsigned*>(words[i - 1]);
    }
  }
  return nullptr;
}

bool find_thread_functions() noexcept {
  const link_map* library = thread_library();
  if (library == nullptr) return false;
  // The number of bits, of elements, and the offset: what glibc tells debuggers since 2.34.
  const auto* tid_field = static_cast<const std::uint32_t*>(find_in_glibc("_thread_db_pthread_tid"));
  glibc.tid_offset = tid_field != nullptr ? tid_field[2] : kOldTidOffset;
  if (!bind_to(glibc.thread_count, find_in_glibc("__nptl_nthreads"))) {
    glibc.thread_count = find_private_thread_count(*library);
  }
  bind_to(glibc.single_threaded, find_symbol("__libc_single_threaded"));
  bind_to(glibc.get_start_mask, find_in_glibc("pthread_attr_getsigmask_np"));
  bind_to(glibc.least_stack, find_in_glibc("__pthread_get_minstack"));
  // A sanitizer that sees a thread start must see it end.
  return glibc.thread_count != nullptr && bind_to(glibc.create_thread, find_in_glibc("pthread_create")) &&
         bind_to(glibc.join_thread, find_symbol("pthread_join")) &&
         bind_to(glibc.detach_thread, find_symbol("pthread_detach")) &&
         bind_to(glibc.create_key, find_in_glibc("pthread_key_create")) &&
         bind_to(glibc.set_specific, find_in_glibc("pthread_setspecific")) &&
         bind_to(glibc.set_stack_size, find_in_glibc("pthread_attr_setstacksize"));
}

/// The program's entry in the loader's list holds two values that the kernel has told it too.
bool find_segments_field() noexcept {
  constexpr std::size_t kMostWords = 144;
  const auto* words = reinterpret_cast<const Address*>(_r_debug.r_map);
  const std::array<Address, 2> known{getauxval(AT_PHDR), getauxval(AT_ENTRY)};
  for (std::size_t i = 0; i < kMostWords && glibc.segments_offset == 0; ++i) {
    if (words[i] == known[0] && words[i + 1] == known[1]) glibc.segments_offset = i * unwind::kWord;
  }
  return glibc.segments_offset != 0;
}

/// `makecontext` leaves it where the fiber's function will find its return address.
Address find_fiber_root() noexcept {
  std::array<Address, 16> stack{};
  ucontext_t context{};
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = sizeof stack};
  void (*const nothing)() = [] {};
  reinterpret_cast<decltype(&makecontext)>(find_in_glibc("makecontext"))(&context, nothing, 0);
  return unwind::return_address_at_entry(unwind::registers_of(context));
}

}  // namespace

bool set_up_glibc() noexcept {
  set_up_machine();
  glibc.has_find_object = bind_to(glibc.find_object, find_in_glibc("_dl_find_object"));
  // `sigaction` takes a lock since 2.41, and `__libc_sigaction` does not. Old versions export only the other.
  const bool has_all = (bind_to(glibc.sigaction, DynamicSection(libc_module()).find("__libc_sigaction")) ||
                        bind_to(glibc.sigaction, find_in_glibc("__sigaction"))) &&
                       bind_to(glibc.clock_gettime, find_in_glibc("clock_gettime")) && find_thread_functions() &&
                       find_segments_field() && (glibc.has_find_object || set_up_module_list());
  if (!has_all) return false;
  glibc.first_frame = reinterpret_cast<Address>(__libc_stack_end);
  glibc.first_tid = static_cast<pid_t>(raw_syscall(SYS_getpid));
  glibc.fiber_root = find_fiber_root();
  glibc.signal_frame_size = getauxval(AT_MINSIGSTKSZ);  // Since Linux 5.14.
  if (glibc.signal_frame_size == 0) glibc.signal_frame_size = largest_signal_frame();
  return true;
}

bool has_had_one_thread() noexcept {
  return glibc.single_threaded != nullptr ? *glibc.single_threaded != 0
                                          : thread_block_field(kMultipleThreadsOffset) == 0;
}

}  // namespace stacktap::agent

// Before 2.33, libc has these under other names. They are hidden, like all that the agent does not export.
namespace {
int stat_at(int directory, const char* path, struct stat* status, int flags) noexcept {
  const long error = stacktap::agent::raw_syscall(SYS_newfstatat, directory, path, status, flags);
  if (error != 0) errno = static_cast<int>(-error);
  return error != 0 ? -1 : 0;
}
}  // namespace
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int stat(const char* path, struct stat* status) noexcept { return stat_at(AT_FDCWD, path, status, 0); }
extern "C" int fstat(int fd, struct stat* status) noexcept { return stat_at(fd, "", status, AT_EMPTY_PATH); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
