cmake_minimum_required(VERSION 3.25)
project(stacktap VERSION 0.2.0 LANGUAGES CXX C ASM)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(STACKTAP_BUILD_TESTS "Build the tests and the benchmark" OFF)
option(STACKTAP_WERROR "Make warnings in the product's source errors" OFF)
option(STACKTAP_STATIC_HELPER "Link the libraries into stacktap where that is possible, so that it starts sooner" ON)
set(STACKTAP_SYSROOT "" CACHE PATH "The old glibc that scripts/release.sh links the helper against")
set(STACKTAP_SANITIZER "" CACHE STRING "Value of -fsanitize= for the helper and the unit tests")

include(cmake/architecture.cmake)
include(cmake/libraries.cmake)
include(cmake/layers.cmake)

# The build tree has the installed layout, because the helper and the agent find each other by relative path.
set(STACKTAP_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(STACKTAP_LIB_DIR ${PROJECT_BINARY_DIR}/lib)

# What both sides share: include paths and the version.
add_library(stacktap_shared INTERFACE)
target_include_directories(stacktap_shared INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
                                                     ${STACKTAP_NATIVE_DIR})
target_compile_definitions(stacktap_shared INTERFACE STACKTAP_VERSION="${PROJECT_VERSION}")

# Link PRIVATE into the product's targets.
add_library(stacktap_warnings INTERFACE)
target_compile_options(stacktap_warnings INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                                   $<$<BOOL:${STACKTAP_WERROR}>:-Werror>)

# Link into all that runs outside the target. The agent is never sanitized: it would bring the runtime along.
add_library(stacktap_sanitized INTERFACE)
if(STACKTAP_SANITIZER)
  # The check of `vptr` needs type information, which the classes of core/ do not have.
  target_compile_options(stacktap_sanitized INTERFACE -fsanitize=${STACKTAP_SANITIZER} -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_link_options(stacktap_sanitized INTERFACE -fsanitize=${STACKTAP_SANITIZER})
endif()

# Link PRIVATE into code that runs in the target, which may have another libstdc++, or none. It is optimised in every
# build type, because stack use and tail calls are part of its contract. Vectorising would put the walk's registers into
# its longest dependency chain.
add_library(stacktap_freestanding INTERFACE)
target_compile_options(stacktap_freestanding INTERFACE
  -O2 -g -fno-tree-vectorize -fno-stack-protector -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -ffunction-sections -fdata-sections
  $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-threadsafe-statics>)

add_subdirectory(core)
add_subdirectory(agent)
add_subdirectory(report)
add_subdirectory(record)
add_subdirectory(attach)

configure_file(scripts/profiler.sh ${STACKTAP_BIN_DIR}/profiler.sh COPYONLY)
install(PROGRAMS scripts/profiler.sh DESTINATION bin)
add_executable(demo EXCLUDE_FROM_ALL scripts/demo.cpp)
target_compile_options(demo PRIVATE -g)

if(STACKTAP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
