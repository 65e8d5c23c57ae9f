stacktap_add_layers(stacktap_helper_layer EXCLUDE REGEX "^attach/(main\\.cpp$|packaging/)")

add_library(stacktap_main OBJECT main.cpp)
target_link_libraries(stacktap_main PUBLIC stacktap_attach PRIVATE stacktap_warnings)
add_executable(stacktap)
add_executable(stacktap-serve)
target_link_libraries(stacktap PRIVATE stacktap_main)
# The second program's own `serve_command` takes the place of the one that only hands over to it.
set_source_files_properties(commands/serve_elsewhere.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(stacktap-serve PRIVATE stacktap_main $<LINK_LIBRARY:WHOLE_ARCHIVE,stacktap_attach_serve>)
set_target_properties(stacktap stacktap-serve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STACKTAP_BIN_DIR})
# Where the tarball has its libraries. Unlike the newer tag, the old one serves their own dependencies too.
set_target_properties(stacktap stacktap-serve PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/stacktap"
                                                         BUILD_WITH_INSTALL_RPATH ON
                                                         LINK_OPTIONS LINKER:--disable-new-dtags)
add_dependencies(stacktap stacktap_agent stacktap-serve)
install(TARGETS stacktap stacktap-serve RUNTIME DESTINATION bin)

add_subdirectory(packaging)
