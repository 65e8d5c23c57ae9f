cmake_minimum_required(VERSION 3.25)
project(stacktap VERSION 0.1.0 LANGUAGES CXX C ASM)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(STACKTAP_BUILD_TESTS "Build the tests and the benchmark" OFF)
option(STACKTAP_WERROR "Make warnings in the product's source errors" OFF)
set(STACKTAP_SANITIZER "" CACHE STRING "Value of -fsanitize= for the helper and the unit tests")

# The build tree has the installed layout, because the helper and the agent find each other by relative path.
set(STACKTAP_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(STACKTAP_LIB_DIR ${PROJECT_BINARY_DIR}/lib)

# What both sides share: include paths and the version.
add_library(stacktap_shared INTERFACE)
target_include_directories(stacktap_shared INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(stacktap_shared INTERFACE STACKTAP_VERSION="${PROJECT_VERSION}")

# Link PRIVATE into the product's targets.
add_library(stacktap_warnings INTERFACE)
target_compile_options(stacktap_warnings INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                                   $<$<BOOL:${STACKTAP_WERROR}>:-Werror>)

# Link into all that runs outside the target. The agent is never sanitized: it would bring the runtime along.
add_library(stacktap_sanitized INTERFACE)
if(STACKTAP_SANITIZER)
  target_compile_options(stacktap_sanitized INTERFACE -fsanitize=${STACKTAP_SANITIZER} -fno-sanitize-recover=all)
  target_link_options(stacktap_sanitized INTERFACE -fsanitize=${STACKTAP_SANITIZER})
endif()

# Compiles each folder of a target as one unit. Most of a file's time, in the compiler and in clang-tidy, goes to library
# headers, so this is several times faster. The price: private names must differ within a folder.
function(stacktap_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

add_subdirectory(core)
add_subdirectory(agent)
add_subdirectory(report)
add_subdirectory(record)
add_subdirectory(attach)

configure_file(scripts/profiler.sh ${STACKTAP_BIN_DIR}/profiler.sh COPYONLY)
install(PROGRAMS scripts/profiler.sh DESTINATION bin)
add_executable(demo EXCLUDE_FROM_ALL scripts/demo.cpp)

if(STACKTAP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
