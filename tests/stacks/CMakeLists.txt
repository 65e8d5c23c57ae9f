stacktap_target(stuck stuck.cpp)
target_compile_options(stuck PRIVATE -g)
# The same object code, linked statically and stripped.
add_executable(stuck_static $<TARGET_OBJECTS:stuck>)
target_link_options(stuck_static PRIVATE -static -pthread -s)
set_target_properties(stuck_static PROPERTIES LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
add_dependencies(test_targets stuck_static)

stacktap_test(stacks_tests LABEL e2e SOURCES looks_test.cpp profiles_test.cpp stacks_test.cpp
              LIBRARIES test_support stacktap_record_waits nlohmann_json::nlohmann_json rapidcheck)
