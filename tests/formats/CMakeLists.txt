stacktap_test(format_tests LABEL unit SOURCES diff_test.cpp imports_test.cpp pprof_test.cpp
  LIBRARIES profile_builder nlohmann_json::nlohmann_json rapidcheck)
target_compile_definitions(format_tests PRIVATE SAMPLE_FILES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
stacktap_test(export_tests LABEL e2e SOURCES exports_test.cpp LIBRARIES test_support profile_builder)
