find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

add_library(stacktap_attach STATIC
  commands/collect.cpp commands/command_line.cpp commands/control.cpp commands/doctor.cpp commands/invocation.cpp
  commands/output.cpp commands/preloaded.cpp commands/recording_loop.cpp commands/report.cpp commands/run.cpp
  commands/start.cpp
  control/agent.cpp control/client.cpp control/target.cpp
  inject/borrower.cpp inject/inject.cpp inject/loader_lock.cpp inject/preflight.cpp inject/remote_process.cpp
  inject/remote_walk.cpp inject/safe_point.cpp inject/script.cpp inject/seccomp_check.cpp inject/stop_effects.cpp
  inject/tracee.cpp inject/x86_64/trampoline.cpp inject/x86_64/trampoline.S
  record/attachment.cpp record/control_sockets.cpp record/module_files.cpp record/notices.cpp record/perf_sampler.cpp
  record/fault_totals.cpp record/kernel_counter.cpp record/outside_stacks.cpp record/perf_events.cpp
  record/sample_labels.cpp record/wall_sampler.cpp record/recorder.cpp record/snapshot_builder.cpp record/tracked_processes.cpp
  system/fd.cpp system/log.cpp system/own_process.cpp system/procfs.cpp)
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
configure_file(${PROJECT_SOURCE_DIR}/scripts/profiler.sh ${STACKTAP_BIN_DIR}/profiler.sh COPYONLY)
install(PROGRAMS ${STACKTAP_BIN_DIR}/profiler.sh DESTINATION bin)
