add_test(NAME "the check of the layers finds each kind of wrong include" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh)
add_test(NAME "CMake names every library of the build list in one message" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/libraries_test.sh)
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS e2e TIMEOUT 300)
