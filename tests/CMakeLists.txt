include(Catch)

# The tests are written for Catch2 2. Version 3 has a `main` of its own, and gets the old header from support/catch3.
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main OBJECT main.cpp)
  target_link_libraries(test_main INTERFACE stacktap_shared stacktap_sanitized PUBLIC Catch2::Catch2)
  target_compile_options(test_main PRIVATE -O0)
else()
  include_directories(SYSTEM support/catch3)
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE stacktap_shared stacktap_sanitized Catch2::Catch2WithMain)
endif()

# stacktap_test(NAME LABEL label [ALONE] SOURCES ... LIBRARIES ...): a Catch2 program whose cases are CTest tests.
# With ALONE, no other test runs beside one of them.
add_custom_target(unit_tests)
function(stacktap_test name)
  cmake_parse_arguments(ARG "ALONE" "LABEL" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE test_main ${ARG_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0)  # Catch2's macros take three times as long to optimise.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # A test that skips one case and fails another has failed.
  catch_discover_tests(${name} PROPERTIES LABELS ${ARG_LABEL} TIMEOUT 300 RUN_SERIAL ${ARG_ALONE}
                       SKIP_REGULAR_EXPRESSION "test.skipped:.*(All.tests.passed|assertions:.-.none.-)")
  if(ARG_LABEL STREQUAL unit)
    add_dependencies(unit_tests ${name})
  endif()
endfunction()

# stacktap_target(NAME [SHARED|MODULE] source...): a program or library for tests to profile, built as Debian's are.
# Tests find it with `target("NAME")`.
add_custom_target(test_targets)
if(STACKTAP_ARCH STREQUAL aarch64)
  set(signed_returns -mbranch-protection=standard)  # Since Debian 13.
endif()
function(stacktap_target name)
  if(ARGV1 MATCHES "^(SHARED|MODULE)$")
    add_library(${name} ${ARGN})
  else()
    add_executable(${name} ${ARGN})
  endif()
  target_link_libraries(${name} PRIVATE stacktap_shared Threads::Threads)
  target_compile_options(${name} PRIVATE -O2 -fomit-frame-pointer ${signed_returns})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
  add_dependencies(test_targets ${name})
endfunction()
stacktap_target(spin targets/spin.cpp)
stacktap_target(without targets/without.cpp)

# For tests that run the product.
add_library(test_support STATIC support/process.cpp support/product.cpp)
target_link_libraries(test_support PUBLIC stacktap_shared PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(test_support PRIVATE STACKTAP_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(test_support PRIVATE -O0)
add_dependencies(test_support stacktap test_targets)

# For tests of the report library.
add_library(profile_builder STATIC report/profile_builder.cpp)
target_link_libraries(profile_builder PUBLIC stacktap_report)
target_compile_options(profile_builder PRIVATE -O0)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
if(NOT STACKTAP_ARCH STREQUAL x86_64)  # What these test, or the way that they measure, is of x86-64 alone.
  list(FILTER parts EXCLUDE REGEX "/(bench|runtimes|spans|traces)/CMakeLists.txt$")
endif()
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
