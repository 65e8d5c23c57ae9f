# find_package(stacktap) gives the target stacktap::stacktap.
if(NOT TARGET stacktap::stacktap)
  get_filename_component(_stacktap_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_stacktap_prefix "${_stacktap_prefix}/../../.." ABSOLUTE)
  add_library(stacktap::stacktap SHARED IMPORTED)
  set_target_properties(stacktap::stacktap PROPERTIES IMPORTED_LOCATION "${_stacktap_prefix}/lib/libstacktap.so"
                        IMPORTED_SONAME libstacktap.so INTERFACE_INCLUDE_DIRECTORIES "${_stacktap_prefix}/include")
  unset(_stacktap_prefix)
endif()
