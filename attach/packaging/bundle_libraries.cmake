# Run by CPack. The tarball gets the libraries that the helper needs, all but glibc's, so that it works where nothing can
# be installed. The helper's run path leads to them.
if(NOT CPACK_GENERATOR STREQUAL TGZ)
  return()
endif()
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${root}/bin/stacktap ${root}/bin/stacktap-serve
     RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES "^lib(c|m)\\.so" "^ld-linux")
file(COPY ${libraries} DESTINATION ${root}/lib/stacktap FOLLOW_SYMLINK_CHAIN)
