# The probes are the programs that the benchmark measures.
foreach(probe crowd events forks gaps labels loop memory signals spans start stops walk)
  stacktap_target(bench_${probe} probes/${probe}.cpp)
endforeach()
stacktap_target(bench_signals_library MODULE probes/signals.cpp)  # Python makes the deep stack.
target_compile_definitions(bench_signals_library PRIVATE STACK_DEPTH=6)
stacktap_target(bench_java MODULE probes/signals.cpp)
target_link_libraries(bench_walk PRIVATE stacktap_agent_sample)
# It sets up the agent by itself, so a change to the start-up can break it.
add_test(NAME "the benchmark walks whole stacks" COMMAND bench_walk)
set_tests_properties("the benchmark walks whole stacks" PROPERTIES LABELS e2e)
target_link_libraries(bench_labels PRIVATE stacktap_agent)
target_link_libraries(bench_spans PRIVATE stacktap_agent)

file(GLOB sections CONFIGURE_DEPENDS *.cpp)
add_executable(bench ${sections})
target_link_libraries(bench PRIVATE llvm_agreement page_profiles profile_builder)
target_compile_definitions(bench PRIVATE STACKTAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(bench PRIVATE -O0)
stacktap_compile_by_folder(bench)
add_dependencies(bench write_profile)
