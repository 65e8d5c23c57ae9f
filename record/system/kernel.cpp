#include "record/system/kernel.h"

#include <linux/capability.h>
#include <sys/utsname.h>

#include <cstring>

#include "core/arch/native/platform.h"
#include "record/system/errors.h"
#include "record/system/procfs.h"

namespace stacktap {

std::string kernel_release() {
  utsname system{};
  uname(&system);
  return &system.release[0];
}

bool kernel_is_before(const char* version) { return strverscmp(kernel_release().c_str(), version) < 0; }

std::optional<std::string> obstacle_to_agent() {
  if (!kernel_is_before(kOldestKernel)) return std::nullopt;
  return fmt::format("the agent needs Linux {} or later, and this is {}", kOldestKernel, kernel_release());
}

int yama_scope() { return proc::setting("kernel/yama/ptrace_scope").value_or(0); }

bool has_ptrace_capability() { return (proc::Status(getpid()).number("CapEff", 16) >> CAP_SYS_PTRACE & 1U) != 0; }

Traceable traceable() {
  const int scope = yama_scope();
  if (scope == 0 || (scope < 3 && has_ptrace_capability())) return Traceable::anyone;
  return scope == 1 ? Traceable::launched : Traceable::nobody;
}

std::optional<std::string> obstacle_to_tracing_launched() {
  if (traceable() != Traceable::nobody) return std::nullopt;
  if (yama_scope() >= 3) return "Yama forbids ptrace to everyone until a reboot (kernel.yama.ptrace_scope is 3)";
  return "Yama forbids ptrace (kernel.yama.ptrace_scope is 2). Run stacktap as root, or set that to 0";
}

}  // namespace stacktap
