stacktap_target(launch_subject subject.cpp)
stacktap_target(launch_plugin MODULE plugin.cpp)
stacktap_target(launch_scribbler scribbler.cpp)

stacktap_test(launch_tests LABEL e2e SOURCES run_test.cpp preload_test.cpp garbage_test.cpp terminal.cpp LIBRARIES test_support)
