stacktap_test(cli_tests LABEL unit SOURCES command_line_test.cpp LIBRARIES stacktap_attach rapidcheck)
