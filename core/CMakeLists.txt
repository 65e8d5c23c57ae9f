# Code here runs in the target, which may have another libstdc++, or none. It is optimised in every build type,
# because stack use and tail calls are part of its contract. Vectorising would put the walk's
# registers into its longest dependency chain.
add_library(stacktap_freestanding INTERFACE)
target_compile_options(stacktap_freestanding INTERFACE
  -O2 -g -fno-tree-vectorize -fno-stack-protector -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -ffunction-sections -fdata-sections
  $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-threadsafe-statics>)

function(stacktap_agent_part name kind)
  add_library(${name} ${kind} ${ARGN})
  target_link_libraries(${name} PUBLIC stacktap_shared PRIVATE stacktap_freestanding stacktap_warnings)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# libunwind's CFI interpreter is linked in statically. Its own cache, which is switched off, would lock and map memory;
# those calls are renamed to a function that fails, so that the built agent can be checked to make none.
find_library(LIBUNWIND_ARCHIVE libunwind-x86_64.a REQUIRED)
set(libunwind_copy ${CMAKE_CURRENT_BINARY_DIR}/libunwind-cfi.a)
set(renamings mmap munmap sigprocmask pthread_mutex_lock pthread_mutex_unlock)
list(TRANSFORM renamings REPLACE "(.+)" "--redefine-sym=\\1=stacktap_no_\\1")
add_custom_command(OUTPUT ${libunwind_copy} DEPENDS ${LIBUNWIND_ARCHIVE}
                   COMMAND ${CMAKE_OBJCOPY} ${renamings} ${LIBUNWIND_ARCHIVE} ${libunwind_copy})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
stacktap_agent_part(stacktap_unwind_objects OBJECT ${sources} ${libunwind_copy})
# The objects must come before the archive on every link line, so that they stand in for its parts.
add_library(stacktap_unwind INTERFACE)
target_link_libraries(stacktap_unwind INTERFACE $<TARGET_OBJECTS:stacktap_unwind_objects> ${libunwind_copy})
add_dependencies(stacktap_unwind stacktap_unwind_objects)
