# Chooses the folders of one architecture. Code includes them as `core/arch/native` and `attach/inject/native`, which
# are links in the build tree.
set(architectures x86_64 aarch64)
set(STACKTAP_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT STACKTAP_ARCH IN_LIST architectures)
  message(FATAL_ERROR "stacktap runs on x86_64 and aarch64, and this is ${STACKTAP_ARCH}")
endif()
list(REMOVE_ITEM architectures ${STACKTAP_ARCH})
list(JOIN architectures "|" architectures)
set(STACKTAP_FOREIGN_SOURCES "/(${architectures})/")

set(STACKTAP_NATIVE_DIR ${PROJECT_BINARY_DIR}/native)
foreach(folder core/arch attach/inject)
  file(MAKE_DIRECTORY ${STACKTAP_NATIVE_DIR}/${folder})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder}/${STACKTAP_ARCH} ${STACKTAP_NATIVE_DIR}/${folder}/native SYMBOLIC)
endforeach()

# The version of glibc's present `posix_spawn`.
if(STACKTAP_ARCH STREQUAL x86_64)
  set(STACKTAP_SPAWN_VERSION GLIBC_2.15)
else()
  set(STACKTAP_SPAWN_VERSION GLIBC_2.17)
endif()
