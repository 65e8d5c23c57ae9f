stacktap_test(record_tests LABEL unit
              SOURCES activity_test.cpp named_frames_test.cpp output_file_test.cpp parts_test.cpp perf_clocks_test.cpp
                      processes_test.cpp races_test.cpp recorder_test.cpp sinks_test.cpp sources_test.cpp
                      ../support/process.cpp
              LIBRARIES stacktap_record stacktap_attach_serve profile_builder)

stacktap_target(recorded recorded.cpp)
stacktap_target(recorded_static recorded.cpp)
target_link_options(recorded_static PRIVATE -static)
stacktap_test(recording_tests LABEL e2e SOURCES facts_test.cpp security_test.cpp LIBRARIES test_support stacktap_record)
