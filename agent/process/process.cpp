#include "agent/process/process.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "agent/glibc/modules.h"
#include "agent/patch/hook.h"
#include "agent/process/threads.h"
#include "agent/sample/loaded_module.h"
#include "core/arch/native/system_calls.h"

namespace stacktap::agent {
namespace {

constinit std::array<char, PATH_MAX> own_path{};

const link_map* module_of(Address address) noexcept { return find_module(address).map; }

void describe_program() noexcept {
  const Address headers = getauxval(AT_PHDR);
  program_image.segments = {reinterpret_cast<const Elf64_Phdr*>(headers), getauxval(AT_PHNUM)};
  program_image.map = module_of(getauxval(AT_ENTRY));
  program_image.never_unloaded = {program_image.map, module_of(reinterpret_cast<Address>(glibc.sigaction)),
                                  module_of(getauxval(AT_BASE)), module_of(getauxval(AT_SYSINFO_EHDR))};
  auto& path = program_image.path;
  if (getauxval(AT_BASE) != 0) {
    old_call::readlink(kRawSyscall, "/proc/thread-self/exe", {path.data(), path.size() - 1});
  } else {  // The loader was run as a command, and is what /proc shows.
    std::copy_n(program_invocation_name, strnlen(program_invocation_name, path.size() - 1), path.data());
  }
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

std::string_view library_name() noexcept {
  std::string_view name = library_path();
  name.remove_prefix(name.rfind('/') + 1);
  return name.empty() ? "libstacktap.so" : name;
}

bool set_up_process() noexcept {
  if (!set_up_glibc()) return false;
  describe_program();
  find_own_path();
  for (Hook& hook : all_hooks()) resolve(hook);
  if (!set_up_threads()) return false;
  host.interposed = is_interposed();
  host.pid = own_pid();
  return true;
}

}  // namespace stacktap::agent
