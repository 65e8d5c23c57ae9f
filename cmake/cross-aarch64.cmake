# A toolchain file for Debian's cross compiler. The libraries are those of STACKTAP_CROSS_ROOT, which
# scripts/foreign-root.sh makes. The build runs some of its own programs, under qemu.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STACKTAP_CROSS_ROOT)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_SYSROOT ${STACKTAP_CROSS_ROOT})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64-static -L ${STACKTAP_CROSS_ROOT})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${STACKTAP_CROSS_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${STACKTAP_CROSS_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
