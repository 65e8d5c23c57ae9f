stacktap_add_layers(stacktap_agent_layer)
file(GLOB core_assembly CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/arch/${STACKTAP_ARCH}/*.S)
target_sources(stacktap_agent_sample_objects PRIVATE ${core_assembly})
target_compile_definitions(stacktap_agent_hooks_objects PRIVATE STACKTAP_SPAWN_VERSION="${STACKTAP_SPAWN_VERSION}")
configure_file(versions.map versions.map @ONLY)

add_library(stacktap_agent SHARED ${PROJECT_SOURCE_DIR}/include/stacktap/stacktap.h)
target_link_libraries(stacktap_agent PUBLIC stacktap_shared PRIVATE stacktap_agent_api stacktap_agent_hooks)
set_target_properties(stacktap_agent PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME stacktap
                                                LIBRARY_OUTPUT_DIRECTORY ${STACKTAP_LIB_DIR})
target_link_options(stacktap_agent PRIVATE
  -static-libgcc LINKER:--as-needed,--no-undefined,--exclude-libs=ALL,--gc-sections
  LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack,-z,start-stop-visibility=hidden
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map
  LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/fork_path.ld)
set_target_properties(stacktap_agent PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/fork_path.ld)
install(TARGETS stacktap_agent LIBRARY DESTINATION lib)
