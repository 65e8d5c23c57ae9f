stacktap_target(outside_static subject.cpp)
target_link_options(outside_static PRIVATE -static-pie)
set_target_properties(outside_static PROPERTIES POSITION_INDEPENDENT_CODE ON)
stacktap_target(outside_dynamic subject.cpp)
target_compile_definitions(outside_dynamic PRIVATE PLUGIN="$ORIGIN/liboutside_plugin.so")
stacktap_target(outside_plugin MODULE plugin.cpp)

stacktap_test(outside_tests LABEL e2e SOURCES outside_test.cpp LIBRARIES test_support nlohmann_json::nlohmann_json)
stacktap_test(outside_unit_tests LABEL unit SOURCES mappings_test.cpp LIBRARIES stacktap_record_remote)
