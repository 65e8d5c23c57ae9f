set(built ${CMAKE_CURRENT_BINARY_DIR})
stacktap_test(python_tests LABEL e2e SOURCES profiles_test.cpp reading_test.cpp
              LIBRARIES test_support stacktap_record_remote rapidcheck)
target_compile_definitions(python_tests PRIVATE PYTHON_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs"
                                                OTHER_PYTHONS="${built}")

# The oldest and the newest, beside Debian's. versions.sh runs all.
find_program(RUNTIME_TOOL_micromamba micromamba)
if(RUNTIME_TOOL_micromamba AND NOT CMAKE_CROSSCOMPILING)
  foreach(version 3.9 3.14)
    add_custom_command(OUTPUT ${built}/${version}_done ${earlier} VERBATIM
                       COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/get_python.sh ${version} ${built}
                       COMMAND touch ${built}/${version}_done)
    set(earlier DEPENDS ${built}/${version}_done)
  endforeach()
  add_custom_target(other_pythons ${earlier})
  add_dependencies(python_tests other_pythons)
endif()
