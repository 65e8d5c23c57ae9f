# Each planted program is built as NAME, with debug data, and as NAME_bare, without.
set(planted_dir ${CMAKE_CURRENT_BINARY_DIR}/programs)
file(MAKE_DIRECTORY ${planted_dir})
add_custom_target(planted_programs)

function(planted_program name source)
  add_executable(planted_${name} ${source})
  target_compile_options(planted_${name} PRIVATE -O2 -g)
  target_link_libraries(planted_${name} PRIVATE Threads::Threads)
  set_target_properties(planted_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${planted_dir})
  add_custom_command(TARGET planted_${name} POST_BUILD
                     COMMAND ${CMAKE_OBJCOPY} --strip-debug ${planted_dir}/${name} ${planted_dir}/${name}_bare)
  add_dependencies(planted_programs planted_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS planted/*.c planted/*.cpp healthy.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  planted_program(${name} ${source})
endforeach()

# Without -g, Rust's standard library still has its debug data, so these are built twice.
find_program(RUSTC rustc)
file(GLOB sources CONFIGURE_DEPENDS planted/*.rs)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(RUSTC)
    add_custom_command(OUTPUT ${planted_dir}/${name} ${planted_dir}/${name}_bare DEPENDS ${source} VERBATIM
                       COMMAND ${RUSTC} -O -g -o ${planted_dir}/${name} ${source}
                       COMMAND ${RUSTC} -O -o ${planted_dir}/${name}_bare ${source})
    add_custom_target(planted_${name} DEPENDS ${planted_dir}/${name})
    add_dependencies(planted_programs planted_${name})
  endif()
endforeach()

stacktap_test(answer_tests LABEL e2e SOURCES answers_test.cpp LIBRARIES test_support nlohmann_json::nlohmann_json)
add_dependencies(answer_tests planted_programs)
target_compile_definitions(answer_tests PRIVATE PLANTED_DIR="${planted_dir}")
