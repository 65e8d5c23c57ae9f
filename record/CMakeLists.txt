stacktap_add_layers(stacktap_helper_layer)

# The names of the system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null OUTPUT_VARIABLE macros
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT generated/system_call_names.inc CONTENT "${calls}\n")
target_include_directories(stacktap_record_period PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
