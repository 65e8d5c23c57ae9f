# Finds every library before anything is built, so that one message can name all that are missing.
# Each becomes the target library::NAME.
set(missing_packages "")

macro(require found package)
  if(NOT ${found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

set(prefers_archives $<BOOL:$<TARGET_PROPERTY:PREFERS_ARCHIVES>>)  # Of the program that is being linked.

# by_files(NAME PACKAGE HEADER [LIBRARY...])
macro(by_files name package header)
  add_library(library::${name} INTERFACE IMPORTED)
  find_path(${name}_INCLUDE_DIR ${header})
  require(${name}_INCLUDE_DIR ${package})
  target_include_directories(library::${name} INTERFACE ${${name}_INCLUDE_DIR})
  foreach(file ${ARGN})
    find_library(${file}_FILE ${file})
    require(${file}_FILE ${package})
    string(REGEX REPLACE "\\.so$" ".a" archive ${${file}_FILE})
    target_link_libraries(library::${name} INTERFACE $<IF:${prefers_archives},${archive},${${file}_FILE}>)
  endforeach()
endmacro()

# by_config(NAME PACKAGE TARGET find_package's arguments...)
macro(by_config name package target config)
  add_library(library::${name} INTERFACE IMPORTED)
  find_package(${config} ${ARGN} QUIET)
  require(${config}_FOUND ${package})
  target_link_libraries(library::${name} INTERFACE ${target})
endmacro()

find_library(CAPSTONE_LIBRARY libcapstone.so)  # The packages bring it, or depend on it.
require(CAPSTONE_LIBRARY libcapstone-dev)

# Debian's shared libraries need its own glibc. Its archives and headers do not.
if(STACKTAP_SYSROOT)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(fmt_target fmt::fmt-header-only)
  set(elf_compression z lzma bz2)
else()
  set(fmt_target fmt::fmt)
endif()

find_package(Threads REQUIRED)
by_config(fmt libfmt-dev ${fmt_target} fmt 9)
by_config(json nlohmann-json3-dev nlohmann_json::nlohmann_json nlohmann_json 3.11)
by_files(spdlog libspdlog-dev spdlog/logger.h)  # Only its headers, since one file uses it.
target_compile_definitions(library::spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
by_files(zlib zlib1g-dev zlib.h z)
by_files(lzma liblzma-dev lzma.h lzma)
by_files(zstd libzstd-dev zstd.h zstd)
by_files(elf libelf-dev libelf.h elf ${elf_compression})
by_files(dw libdw-dev elfutils/libdw.h dw)
target_link_libraries(library::dw INTERFACE library::elf)
target_link_libraries(library::elf INTERFACE "$<${prefers_archives}:-l:libz.a;-l:liblzma.a;-l:libzstd.a;-l:libbz2.a>")
by_files(iberty libiberty-dev libiberty/demangle.h iberty)
by_files(re2 libre2-dev re2/re2.h re2)
by_files(protozero libprotozero-dev protozero/pbf_reader.hpp)
# Statically, so that only `top` pays for loading it.
by_files(curses libncurses-dev ncursesw/curses.h libncursesw.a libtinfo.a)
# These two are loaded when they are first needed.
by_files(capstone libcapstone-dev capstone/capstone.h)
by_files(debuginfod libdebuginfod-dev elfutils/debuginfod.h)
target_link_libraries(library::capstone INTERFACE ${CMAKE_DL_LIBS})

find_library(LIBUNWIND_ARCHIVE libunwind-${STACKTAP_ARCH}.a)
require(LIBUNWIND_ARCHIVE libunwind-dev)

# cpp-httplib is published as one header. Debian compiles it, and pkg-config knows with which options.
by_files(httplib libcpp-httplib-dev httplib.h)
if(NOT STACKTAP_SYSROOT)
  find_package(PkgConfig QUIET)
  require(PKG_CONFIG_FOUND pkgconf)
  pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
  target_link_libraries(library::httplib INTERFACE $<TARGET_NAME_IF_EXISTS:PkgConfig::HTTPLIB>)
  if(HTTPLIB_CFLAGS MATCHES OPENSSL_SUPPORT)  # The header of 0.18 then calls OpenSSL itself, which pkg-config does not say.
    target_link_libraries(library::httplib INTERFACE crypto)
  endif()
endif()

if(STACKTAP_BUILD_TESTS)
  find_package(Catch2 QUIET)
  require(Catch2_FOUND catch2)
  find_package(rapidcheck QUIET)
  require(rapidcheck_FOUND librapidcheck-dev)
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  file(READ ${PROJECT_SOURCE_DIR}/scripts/packages/build.txt build_list)
  file(READ ${PROJECT_SOURCE_DIR}/scripts/packages/test.txt test_list)
  set(lines "")
  foreach(package IN LISTS missing_packages)
    string(REGEX MATCH "\n${package} +# ([^\n]*)" line "${build_list}${test_list}")
    string(APPEND lines "  ${CMAKE_MATCH_1} (Debian: ${package})\n")
  endforeach()
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "These libraries, or their headers, are missing:\n${lines}"
                      "On Debian:\n  sudo apt-get install ${names}\n")
endif()
