find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
add_library(stacktap_record STATIC ${sources})
target_link_libraries(stacktap_record
  PUBLIC stacktap_report fmt::fmt
  PRIVATE stacktap_attach stacktap_unwind stacktap_warnings nlohmann_json::nlohmann_json spdlog::spdlog ZLIB::ZLIB)
stacktap_compile_by_folder(stacktap_record)

# The names of the system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null OUTPUT_VARIABLE macros
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT generated/system_call_names.inc CONTENT "${calls}\n")
target_include_directories(stacktap_record PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
