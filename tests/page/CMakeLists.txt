add_library(page_profiles OBJECT profiles.cpp)
target_link_libraries(page_profiles PUBLIC profile_builder)
target_compile_options(page_profiles PRIVATE -O0)

stacktap_test(page_tests LABEL unit SOURCES timeline_test.cpp LIBRARIES page_profiles stacktap_report)

add_executable(write_profile write_profile.cpp)
target_link_libraries(write_profile PRIVATE page_profiles stacktap_report)
target_compile_options(write_profile PRIVATE -O0)

add_test(NAME "install the browser's driver" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh)
set_tests_properties("install the browser's driver" PROPERTIES FIXTURES_SETUP playwright LABELS page)

# One process, so that the browser starts once.
add_test(NAME "the page and the SVG in Chromium" COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/all.js)
set_tests_properties("the page and the SVG in Chromium" PROPERTIES
  FIXTURES_REQUIRED playwright LABELS page TIMEOUT 600 ENVIRONMENT STACKTAP_BUILD_DIR=${PROJECT_BINARY_DIR})
