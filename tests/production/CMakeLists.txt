stacktap_target(service service.cpp)
stacktap_target(api_user api_user.cpp)
target_link_libraries(api_user PRIVATE stacktap_agent)
set_target_properties(api_user PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
stacktap_target(api_opener api_opener.c)

stacktap_test(production_tests LABEL e2e SOURCES api_test.cpp continuous_test.cpp live_test.cpp parts_test.cpp
              LIBRARIES test_support)

add_test(NAME "the packages work with the build tree out of reach"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packages.sh ${PROJECT_BINARY_DIR})
set_tests_properties("the packages work with the build tree out of reach" PROPERTIES LABELS e2e TIMEOUT 300)
