stacktap_target(eventful eventful.cpp)
target_compile_options(eventful PRIVATE -g)

stacktap_test(range_tests LABEL unit SOURCES range_test.cpp spikes_test.cpp LIBRARIES profile_builder)
stacktap_test(activity_tests LABEL e2e SOURCES activity_test.cpp LIBRARIES test_support)
