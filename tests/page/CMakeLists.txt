add_library(page_profiles OBJECT mixed_profile.cpp profiles.cpp)
target_link_libraries(page_profiles PUBLIC profile_builder)
target_compile_options(page_profiles PRIVATE -O0)

stacktap_test(page_tests LABEL unit SOURCES narrow_labels_test.cpp timeline_test.cpp LIBRARIES page_profiles stacktap_report)

add_executable(write_profile write_profile.cpp)
target_link_libraries(write_profile PRIVATE page_profiles stacktap_report)
target_compile_options(write_profile PRIVATE -O0)

add_test(NAME "install the browser's driver" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh)
set_tests_properties("install the browser's driver" PROPERTIES FIXTURES_SETUP playwright LABELS page)

function(page_test name script)
  add_test(NAME "${name}" COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties("${name}" PROPERTIES
    FIXTURES_REQUIRED playwright LABELS page TIMEOUT 600 ENVIRONMENT STACKTAP_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

# One process, so that each browser starts once, and the command line is asked each question once.
page_test("the page and the SVG in Chromium and Firefox" all.js)
page_test("other tools read the exports" exports_test.js)
