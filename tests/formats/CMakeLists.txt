stacktap_test(format_tests LABEL unit SOURCES diff_test.cpp imports_test.cpp pprof_test.cpp
  LIBRARIES profile_builder nlohmann_json::nlohmann_json rapidcheck)
target_compile_definitions(format_tests PRIVATE SAMPLE_FILES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
stacktap_test(export_tests LABEL e2e SOURCES exports_test.cpp LIBRARIES test_support)

# Without libFuzzer, which scripts/fuzz.sh brings, this is compiled only to keep it whole.
add_library(fuzz_readers_object OBJECT fuzz_readers.cpp)
target_link_libraries(fuzz_readers_object PUBLIC stacktap_report)
if(STACKTAP_SANITIZER MATCHES fuzzer)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_readers_object)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()
