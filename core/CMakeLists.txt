# The assembly replaces memcpy, so only the agent gets it.
stacktap_add_layers(stacktap_agent_layer EXCLUDE REGEX "\\.S$")

# libunwind's CFI interpreter is linked in statically. Its own cache, which is switched off, would lock and map memory;
# those calls are renamed to a function that fails, so that the built agent can be checked to make none.
set(libunwind_copy ${CMAKE_CURRENT_BINARY_DIR}/libunwind-cfi.a)
set(renamings mmap munmap syscall sigprocmask pthread_sigmask pthread_mutex_lock pthread_mutex_unlock)
list(TRANSFORM renamings REPLACE "(.+)" "--redefine-sym=\\1=stacktap_no_\\1")
add_custom_command(OUTPUT ${libunwind_copy} DEPENDS ${LIBUNWIND_ARCHIVE}
                   COMMAND ${CMAKE_OBJCOPY} ${renamings} ${LIBUNWIND_ARCHIVE} ${libunwind_copy})
target_sources(stacktap_core_unwind_objects PRIVATE ${libunwind_copy})
target_link_libraries(stacktap_core_unwind INTERFACE ${libunwind_copy})
