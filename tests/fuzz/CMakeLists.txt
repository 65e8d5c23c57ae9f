# Without libFuzzer, which scripts/fuzz.sh brings, this is compiled only to keep it whole.
add_library(fuzz_targets OBJECT control.cpp files.cpp main.cpp store.cpp)
target_link_libraries(fuzz_targets PUBLIC stacktap_record profile_builder ${CMAKE_DL_LIBS})
target_compile_definitions(fuzz_targets PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests" AGENT="${STACKTAP_LIB_DIR}/libstacktap.so")
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ON)
set_source_files_properties(files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It uses the names of report unqualified.
if(STACKTAP_SANITIZER MATCHES fuzzer)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz stacktap_agent)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
