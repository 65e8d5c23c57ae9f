# Links `stacktap` statically against all but glibc, if this machine's archives allow it. Loading the shared libraries
# would hold up the command of `run` by 2 ms.
try_compile(STACKTAP_CAN_LINK_STATICALLY SOURCES ${CMAKE_CURRENT_LIST_DIR}/static_fmt.cpp
            SOURCE_FROM_CONTENT uses.cpp [[
              #include <elfutils/libdwfl.h>
              #include <re2/re2.h>
              int main() { return dwarf_begin(0, DWARF_C_READ) != nullptr && RE2::FullMatch("", ""); }
            ]]
            LINK_LIBRARIES -Wl,-Bstatic re2 dw elf z lzma zstd bz2 -Wl,-Bdynamic Threads::Threads ${CMAKE_DL_LIBS}
            LINK_OPTIONS -static-libstdc++ -static-libgcc)
if(NOT STACKTAP_CAN_LINK_STATICALLY)
  message(STATUS "Some library has no archive that links, so stacktap gets the shared ones")
  return()
endif()

add_library(stacktap_static_fmt OBJECT static_fmt.cpp)
target_link_libraries(stacktap_static_fmt PRIVATE library::fmt)
target_link_libraries(stacktap PRIVATE stacktap_static_fmt)
target_link_options(stacktap PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
set_target_properties(stacktap PROPERTIES PREFERS_ARCHIVES ON)
install_licenses()
