// How programs and glibc are marked and named on x86-64.
#pragma once

#include <elf.h>

#include <array>
#include <string_view>

namespace stacktap {

inline constexpr Elf64_Half kElfMachine = EM_X86_64;
inline constexpr std::string_view kGlibcLoader = "ld-linux-x86-64.so.2";

/// Where Debian's and Red Hat's families keep libc.
inline constexpr std::array kUsualLibcs{"/lib/x86_64-linux-gnu/libc.so.6", "/lib64/libc.so.6"};

}  // namespace stacktap
