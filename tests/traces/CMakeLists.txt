stacktap_target(paths paths.cpp)
target_compile_options(paths PRIVATE -g)

stacktap_test(branch_tests LABEL unit SOURCES branch_stacks_test.cpp stepping_test.cpp
              LIBRARIES profile_builder rapidcheck)
stacktap_test(trace_tests LABEL e2e SOURCES trace_test.cpp LIBRARIES test_support)
target_compile_definitions(trace_tests PRIVATE PATHS_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/paths.cpp")
