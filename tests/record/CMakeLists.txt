stacktap_test(record_tests LABEL unit
              SOURCES activity_test.cpp output_file_test.cpp processes_test.cpp recorder_test.cpp sinks_test.cpp
                      sources_test.cpp ../support/process.cpp
              LIBRARIES stacktap_record stacktap_attach_serve profile_builder)
