stacktap_test(store_tests LABEL unit SOURCES store_test.cpp races_test.cpp shared_formats_test.cpp
              LIBRARIES rapidcheck Threads::Threads)
