stacktap_target(cpu_split cpu_split.cpp)
stacktap_target(waiting waiting.cpp)
stacktap_target(waiting_with_frame_pointers waiting.cpp)
target_compile_options(waiting_with_frame_pointers PRIVATE -O1 -fno-omit-frame-pointer)
stacktap_target(allocating allocating.cpp)
set_target_properties(allocating PROPERTIES BUILD_RPATH "$ORIGIN")
stacktap_target(allocating_plugin MODULE allocating_plugin.cpp)

stacktap_test(events_test LABEL e2e SOURCES events_test.cpp LIBRARIES test_support)
