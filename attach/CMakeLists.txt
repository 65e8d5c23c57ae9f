find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS */*.cpp */*.S)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(stacktap_attach STATIC ${sources})
target_link_libraries(stacktap_attach
  PUBLIC stacktap_report fmt::fmt
  PRIVATE stacktap_unwind stacktap_warnings CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog ZLIB::ZLIB)
# The names of the system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null OUTPUT_VARIABLE macros
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT generated/system_call_names.inc CONTENT "${calls}\n")
set_source_files_properties(record/sample_labels.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# The parser runs once, and takes far longer to optimise than to run.
set_source_files_properties(commands/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(stacktap main.cpp)
target_link_libraries(stacktap PRIVATE stacktap_attach stacktap_warnings)
set_target_properties(stacktap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STACKTAP_BIN_DIR})
add_dependencies(stacktap stacktap_agent)
install(TARGETS stacktap RUNTIME DESTINATION bin)
