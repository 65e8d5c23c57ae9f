# Run by CPack. Adds the shared libraries that the helper needs, all but glibc's, so that the package works where nothing
# can be installed. The helper's run path leads to them.
cmake_policy(VERSION 3.25)
if(NOT CPACK_GENERATOR IN_LIST CPACK_STACKTAP_BUNDLED_IN)
  return()
endif()
set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
if(CPACK_STACKTAP_CROSS_LIBRARIES)
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${CPACK_OBJDUMP_EXECUTABLE})
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${root}/bin/stacktap ${root}/bin/stacktap-serve
     DIRECTORIES ${CPACK_STACKTAP_CROSS_LIBRARIES}
     RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES "^lib(c|m|dl|rt|pthread)\\.so" "^ld-linux")
file(COPY ${libraries} ${CPACK_STACKTAP_CAPSTONE} DESTINATION ${root}/lib/stacktap FOLLOW_SYMLINK_CHAIN)
