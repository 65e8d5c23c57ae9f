stacktap_test(unwind_tests LABEL unit SOURCES walk_test.cpp walk_${STACKTAP_ARCH}_test.cpp LIBRARIES Threads::Threads)

stacktap_test(tick_audit_tests LABEL unit SOURCES tick_audit_test.cpp ${PROJECT_SOURCE_DIR}/agent/sample/tick_audit.cpp
              LIBRARIES stacktap_shared)

stacktap_test(copied_rules_tests LABEL unit SOURCES copied_rules_test.cpp LIBRARIES stacktap_record_processes rapidcheck)

stacktap_test(sampling_tests LABEL e2e SOURCES kernel_time_test.cpp layouts_test.cpp LIBRARIES test_support)
target_compile_definitions(sampling_tests PRIVATE C_COMPILER="${CMAKE_C_COMPILER}"
                                                  LAYOUTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/layouts")

# The rest reads x86-64 code, or steps through it.
if(NOT STACKTAP_ARCH STREQUAL x86_64)
  return()
endif()

stacktap_test(built_agent_tests LABEL e2e SOURCES built_agent_test.cpp disassembly.cpp LIBRARIES test_support)
target_compile_definitions(built_agent_tests PRIVATE LISTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The agent's own objects, in a program that walks its stack after every instruction.
add_executable(single_step single_step.cpp stepped_workloads.cpp)
target_link_libraries(single_step PRIVATE stacktap_agent_sample Threads::Threads)
target_compile_options(single_step PRIVATE -O2 -fomit-frame-pointer)
target_link_options(single_step PRIVATE LINKER:-z,lazy,--gc-sections)
foreach(workload calls lazy_binding vdso libc variable_frames unusual_cfi other_stacks signals longjmp thread fiber)
  set(name "stacks equal backtrace at every instruction: ${workload}")
  add_test(NAME ${name} COMMAND single_step ${workload})
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 300)
endforeach()
