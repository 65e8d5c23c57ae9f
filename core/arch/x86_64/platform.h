// How programs and glibc are marked and named on x86-64.
#pragma once

#include <elf.h>
#include <linux/audit.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace stacktap {

#define STACKTAP_ARCHITECTURE "x86-64"
inline constexpr std::uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;
inline constexpr Elf64_Half kElfMachine = EM_X86_64;
inline constexpr std::string_view kGlibcLoader = "ld-linux-x86-64.so.2";

/// Where Debian's and Red Hat's families keep libc.
inline constexpr std::array kUsualLibcs{"/lib/x86_64-linux-gnu/libc.so.6", "/lib64/libc.so.6"};

/// Traces, spans by breakpoints, the frames of Java and Go, and rules for code without CFI all read instructions, with
/// `core/arch/x86_code`.
inline constexpr bool kRunsX86Code = true;

/// The oldest that stacktap has been run on. The agent needs `close_range`, and CPU timers that wait for a system
/// call to end.
inline constexpr const char* kOldestKernel = "5.10";

}  // namespace stacktap
