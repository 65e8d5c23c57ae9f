# The probes are the programs that the benchmark measures.
foreach(probe events gaps memory signals start stops walk)
  stacktap_target(bench_${probe} probes/${probe}.cpp)
endforeach()
target_link_libraries(bench_walk PRIVATE stacktap_sample stacktap_unwind)

add_executable(bench main.cpp figure.cpp delays.cpp events.cpp programs.cpp sampling.cpp)
target_link_libraries(bench PRIVATE test_support stacktap_report)
target_compile_definitions(bench PRIVATE STACKTAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(bench PRIVATE -O0)
stacktap_compile_by_folder(bench)
