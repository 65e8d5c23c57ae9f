set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)
set(built ${CMAKE_CURRENT_BINARY_DIR})  # Not among the other targets, which every test copies.
add_custom_target(runtime_programs)

# runtime_program(OUTPUT SOURCE TOOL argument...): builds a program, if its tool is installed.
function(runtime_program output source tool)
  find_program(RUNTIME_TOOL_${tool} ${tool})
  if(RUNTIME_TOOL_${tool})
    add_custom_command(OUTPUT ${built}/${output} DEPENDS ${programs}/${source} VERBATIM
                       COMMAND ${tool} ${ARGN} ${programs}/${source} -o ${built}/${output})
    add_custom_target(build_${output} DEPENDS ${built}/${output})
    add_dependencies(runtime_programs build_${output})
  endif()
endfunction()
runtime_program(split_musl split.c musl-gcc -O2)
runtime_program(split_musl_static split.c musl-gcc -O2 -static)
runtime_program(split_musl_bare split.c musl-gcc -Os -static -s -fno-asynchronous-unwind-tables)
runtime_program(split_static split.c gcc -O2 -static -pthread)
runtime_program(split_static_pie split.c gcc -O2 -static-pie -pthread)
runtime_program(split_static_cpp split.c g++ -O2 -static -pthread -x c++)
set(static_rust -O -C strip=debuginfo -C target-feature=+crt-static)
runtime_program(split_rust_pie split.rs rustc ${static_rust})
runtime_program(split_rust split.rs rustc ${static_rust} -C relocation-model=static)
runtime_program(go_host go_host.c gcc -O2)

# go_programs(NAME TOOL): builds the Go program in every way, if the tool is installed.
file(GLOB go_sources CONFIGURE_DEPENDS ${programs}/go/*)
function(go_programs name tool)
  find_program(RUNTIME_TOOL_${tool} ${tool})
  if(RUNTIME_TOOL_${tool})
    add_custom_command(OUTPUT ${built}/${name}_done DEPENDS ${go_sources} ${programs}/build_go.sh VERBATIM
                       COMMAND ${programs}/build_go.sh ${name} ${built} COMMAND touch ${built}/${name}_done)
    add_custom_target(build_go_${name} DEPENDS ${built}/${name}_done)
    add_dependencies(runtime_programs build_go_${name})
  endif()
endfunction()
go_programs(installed go)
go_programs(newest micromamba)

stacktap_test(code_analysis_tests LABEL unit SOURCES code_analysis_test.cpp
              LIBRARIES stacktap_record_remote stacktap_report_symbols rapidcheck)

stacktap_test(runtimes_tests LABEL e2e
              SOURCES go_table_test.cpp go_walk_test.cpp known_split_test.cpp native_walk_test.cpp programs.cpp
                      stopped_threads.cpp
              LIBRARIES stacktap_record_remote stacktap_report_symbols test_support nlohmann_json::nlohmann_json rapidcheck)
target_compile_definitions(runtimes_tests PRIVATE RUNTIME_PROGRAMS="${built}")
add_dependencies(runtimes_tests runtime_programs)

# The Java programs are compiled once, for the oldest version.
find_program(INSTALLED_JAVA java)
find_program(RUNTIME_TOOL_javac javac)
add_custom_target(java_programs)
if(RUNTIME_TOOL_javac)
  file(GLOB java_sources CONFIGURE_DEPENDS ${programs}/java/*.java)
  add_custom_command(OUTPUT ${built}/work.jar DEPENDS ${java_sources} VERBATIM
                     COMMAND javac --release 11 -d ${built}/classes ${java_sources}
                     COMMAND jar cf ${built}/work.jar -C ${built}/classes .)
  add_custom_target(build_work_jar DEPENDS ${built}/work.jar)
  add_dependencies(java_programs build_work_jar)
endif()
if(RUNTIME_TOOL_javac AND RUNTIME_TOOL_micromamba)
  add_custom_command(OUTPUT ${built}/newest_jdk_done VERBATIM COMMAND ${programs}/get_jdk.sh 25 ${built}/newest_jdk
                     COMMAND touch ${built}/newest_jdk_done)
  add_custom_target(get_newest_jdk DEPENDS ${built}/newest_jdk_done)
  add_dependencies(java_programs get_newest_jdk)
endif()

stacktap_test(java_tests LABEL e2e SOURCES java_profile_test.cpp java_walk_test.cpp jvms.cpp programs.cpp stopped_threads.cpp
              LIBRARIES test_support stacktap_record_remote stacktap_report_symbols rapidcheck)
target_compile_definitions(java_tests PRIVATE RUNTIME_PROGRAMS="${built}" INSTALLED_JAVA="${INSTALLED_JAVA}"
                                              JAVA_SOURCES="${programs}/java")
add_dependencies(java_tests java_programs)
