// How programs and glibc are marked and named on aarch64.
#pragma once

#include <elf.h>
#include <linux/audit.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace stacktap {

#define STACKTAP_ARCHITECTURE "aarch64"
inline constexpr std::uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;
inline constexpr Elf64_Half kElfMachine = EM_AARCH64;
inline constexpr std::string_view kGlibcLoader = "ld-linux-aarch64.so.1";

/// Where Debian's and Red Hat's families keep libc.
inline constexpr std::array kUsualLibcs{"/lib/aarch64-linux-gnu/libc.so.6", "/lib64/libc.so.6"};

/// So there are no traces, spans by breakpoints, frames of Java and Go, or rules for code without CFI.
inline constexpr bool kRunsX86Code = false;

/// Before it, a CPU timer's signal can be sent in the middle of a system call, and end a sleep.
inline constexpr const char* kOldestKernel = "5.16";

}  // namespace stacktap
