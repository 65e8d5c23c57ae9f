# All that the signal handler can reach. The assembly in core/ replaces memcpy, so the helper does not get it.
file(GLOB_RECURSE sample_sources CONFIGURE_DEPENDS sample/*.cpp sample/*.S ${PROJECT_SOURCE_DIR}/core/*.S)
stacktap_agent_part(stacktap_sample OBJECT ${sample_sources})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
list(REMOVE_ITEM sources ${sample_sources})
stacktap_agent_part(stacktap_agent SHARED ${sources})
target_link_libraries(stacktap_agent PRIVATE stacktap_sample stacktap_unwind)
set_target_properties(stacktap_agent PROPERTIES OUTPUT_NAME stacktap LIBRARY_OUTPUT_DIRECTORY ${STACKTAP_LIB_DIR})
target_link_options(stacktap_agent PRIVATE
  -static-libgcc LINKER:--as-needed,--no-undefined,--exclude-libs=ALL,--gc-sections
  LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack,-z,start-stop-visibility=hidden)
install(TARGETS stacktap_agent LIBRARY DESTINATION lib)
