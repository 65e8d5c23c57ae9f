stacktap_target(requests requests.cpp)
target_compile_options(requests PRIVATE -g)
set_target_properties(requests PROPERTIES BUILD_RPATH "$ORIGIN")
stacktap_target(requests_plugin MODULE requests_plugin.cpp)

stacktap_test(span_tests LABEL unit SOURCES analysis_test.cpp matcher_test.cpp
              LIBRARIES stacktap_record_sources profile_builder rapidcheck nlohmann_json::nlohmann_json)
stacktap_test(timing_tests LABEL e2e SOURCES timing_test.cpp LIBRARIES test_support nlohmann_json::nlohmann_json)
