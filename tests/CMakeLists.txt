find_package(Catch2 2.13 REQUIRED)
include(Catch)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2 stacktap_shared stacktap_sanitized)
target_compile_options(test_main PRIVATE -O0)

# stacktap_test(NAME LABEL label SOURCES ... LIBRARIES ...): a Catch2 program whose cases are CTest tests.
function(stacktap_test name)
  cmake_parse_arguments(ARG "" "LABEL" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE test_main ${ARG_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0)  # Catch2's macros take three times as long to optimise.
  catch_discover_tests(${name} PROPERTIES LABELS ${ARG_LABEL} TIMEOUT 300)
endfunction()

add_subdirectory(report)
