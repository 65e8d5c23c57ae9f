# Links the helper against the glibc in STACKTAP_SYSROOT, and statically against all else, with libstdc++ and libgcc from
# STACKTAP_GCC_RUNTIME. It is still compiled with this machine's headers, which know the newer system calls. A function
# that the old glibc lacks fails the link. The agent needs none of this: every build of it loads on glibc 2.28.
add_library(stacktap_old_glibc OBJECT old_glibc.c)
target_link_libraries(stacktap_old_glibc PRIVATE stacktap_warnings)
foreach(program stacktap stacktap-serve)
  target_link_options(${program} PRIVATE --sysroot=${STACKTAP_SYSROOT} -B${STACKTAP_SYSROOT}/usr/lib64
                                         -L${STACKTAP_GCC_RUNTIME} -L${STACKTAP_SYSROOT}/usr/lib64
                                         -static-libstdc++ -static-libgcc)
  # libstdc++ refers to libpthread only weakly, which would not keep it.
  target_link_libraries(${program} PRIVATE stacktap_old_glibc -ldl -lrt -Wl,--no-as-needed -lpthread)
endforeach()

install_licenses()
