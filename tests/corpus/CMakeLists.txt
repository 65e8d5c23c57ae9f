set(targets_dir ${PROJECT_BINARY_DIR}/targets)

add_library(corpus_cases OBJECT cases/harness.cpp cases/limits.cpp cases/processes.cpp cases/runtime.cpp
                                cases/signals.cpp cases/threads.cpp)
target_link_libraries(corpus_cases PRIVATE stacktap_shared)
target_compile_options(corpus_cases PRIVATE -O2 -fomit-frame-pointer -U_FORTIFY_SOURCE)
stacktap_target(corpus $<TARGET_OBJECTS:corpus_cases>)

stacktap_target(corpus_fibers $<TARGET_OBJECTS:corpus_cases> cases/fibers.cpp)

# The same cases, linked with what replaces part of the runtime.
foreach(library jemalloc tcmalloc mimalloc unwind)
  find_library(CORPUS_${library} ${library})
  if(CORPUS_${library})
    stacktap_target(corpus_${library} $<TARGET_OBJECTS:corpus_cases>)
    target_link_libraries(corpus_${library} PRIVATE -Wl,--no-as-needed ${CORPUS_${library}})
  endif()
endforeach()
stacktap_target(corpus_asan $<TARGET_OBJECTS:corpus_cases>)
target_link_options(corpus_asan PRIVATE -fsanitize=address)

stacktap_target(corpus_small_frame MODULE libraries/frame.c)
stacktap_target(corpus_large_frame MODULE libraries/frame.c)
target_compile_definitions(corpus_small_frame PRIVATE FRAME_SIZE=200)
target_compile_definitions(corpus_large_frame PRIVATE FRAME_SIZE=3000)
stacktap_target(corpus_opener MODULE libraries/opener.c)
stacktap_target(corpus_plugin MODULE libraries/plugin.cpp)
stacktap_target(corpus_plugin_host foreign/plugin_host.c)
set_target_properties(corpus_opener corpus_plugin_host PROPERTIES BUILD_RPATH "$ORIGIN")

stacktap_target(corpus_locker foreign/locker.c)
stacktap_target(corpus_spinners foreign/spinners.c)
stacktap_target(corpus_static foreign/static.c)
target_link_options(corpus_static PRIVATE -static)

# corpus_foreign(TOOL SOURCE OUTPUT command...): builds a program in another language, if its tool is installed.
function(corpus_foreign tool source output)
  find_program(CORPUS_${tool} ${tool})
  if(CORPUS_${tool})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/foreign/${source})
    add_custom_command(OUTPUT ${targets_dir}/${output} DEPENDS ${source} COMMAND ${ARGN} ${source} VERBATIM)
    add_custom_target(corpus_with_${tool} DEPENDS ${targets_dir}/${output})
    add_dependencies(test_targets corpus_with_${tool})
  endif()
endfunction()
corpus_foreign(go goroutines.go corpus_go
               ${CMAKE_COMMAND} -E env CGO_ENABLED=1 GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
               go build -ldflags=-w -o ${targets_dir}/corpus_go)
corpus_foreign(rustc panics.rs corpus_rust rustc -O -C strip=debuginfo -o ${targets_dir}/corpus_rust)
corpus_foreign(javac Faults.java Faults.class javac -d ${targets_dir})
corpus_foreign(node event_loop.js event_loop.js cp -t ${targets_dir})

stacktap_test(corpus_test LABEL e2e SOURCES corpus_test.cpp process_tree_test.cpp trial.cpp LIBRARIES test_support)
