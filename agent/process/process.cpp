#include "agent/process/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <algorithm>

#include "agent/patch/hook.h"
#include "agent/process/threads.h"
#include "agent/sample/loaded_module.h"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace stacktap::agent {
namespace {

constinit std::array<char, PATH_MAX> own_path{};

template <class Pointer>
bool find_private(Pointer& pointer, const char* name) noexcept {
  pointer = reinterpret_cast<Pointer>(dlvsym(RTLD_DEFAULT, name, "GLIBC_PRIVATE"));
  return pointer != nullptr;
}

const link_map* module_of(Address address) noexcept {
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

/// `makecontext` leaves it where the fiber's function will find its return address.
Address find_fiber_root() noexcept {
  std::array<Address, 16> stack{};
  ucontext_t context{};
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = sizeof stack};
  const auto make_context = reinterpret_cast<decltype(&makecontext)>(dlvsym(RTLD_NEXT, "makecontext", "GLIBC_2.2.5"));
  make_context(
      &context, [] {}, 0);
  return *reinterpret_cast<const Address*>(unwind::registers_of(context).sp());
}

void describe_program() noexcept {
  const Address headers = getauxval(AT_PHDR);
  program_image.segments = {reinterpret_cast<const Elf64_Phdr*>(headers), getauxval(AT_PHNUM)};
  program_image.map = module_of(getauxval(AT_ENTRY));
  program_image.never_unloaded = {program_image.map, module_of(reinterpret_cast<Address>(glibc.sigaction)),
                                  module_of(getauxval(AT_BASE)), module_of(getauxval(AT_SYSINFO_EHDR))};
  raw_syscall(SYS_readlink, "/proc/thread-self/exe", program_image.path.data(), program_image.path.size() - 1);
}

void find_own_path() noexcept {
  const std::string_view name = module_of(reinterpret_cast<Address>(&find_own_path))->l_name;
  if (name.starts_with("/proc/")) return;
  if (name.starts_with('/') && name.size() < own_path.size()) {
    std::ranges::copy(name, own_path.begin());
  } else if (realpath(name.data(), own_path.data()) == nullptr) {
    own_path[0] = '\0';
  }
}

}  // namespace

const char* library_path() noexcept { return own_path.data(); }

bool set_up_process() noexcept {
  const std::uint32_t* tid_field = nullptr;  // Bits, count and offset: what glibc tells debuggers.
  if (!find_private(glibc.sigaction, "__libc_sigaction") || !find_private(glibc.clock_gettime, "__clock_gettime") ||
      !find_private(glibc.thread_count, "__nptl_nthreads") || !find_private(tid_field, "_thread_db_pthread_tid")) {
    return false;
  }
  find_private(glibc.least_stack, "__pthread_get_minstack");
  glibc.tid_offset = tid_field[2];
  glibc.first_frame = reinterpret_cast<Address>(__libc_stack_end);
  glibc.first_tid = own_pid();
  glibc.fiber_root = find_fiber_root();
  glibc.signal_frame_size = static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ));
  describe_program();
  find_own_path();
  for (Hook& hook : all_hooks()) resolve(hook);
  if (!set_up_threads()) return false;
  host.interposed = is_interposed();
  host.pid = own_pid();
  return true;
}

}  // namespace stacktap::agent
