stacktap_target(attach_hazards targets/hazards.cpp targets/keeps_registers_${STACKTAP_ARCH}.S)
stacktap_target(attach_subject targets/subject.cpp)
stacktap_target(attach_filtered targets/filtered.cpp)
stacktap_target(stacktap_other_version MODULE targets/other_version.cpp)

stacktap_target(attach_static targets/waits.c)
target_link_options(attach_static PRIVATE -static)
if(STACKTAP_ARCH STREQUAL x86_64)
  stacktap_target(attach_i386 targets/waits_i386.S)
  target_compile_options(attach_i386 PRIVATE -m32)
  target_link_options(attach_i386 PRIVATE -m32 -static -nostdlib)
endif()
find_program(MUSL_GCC musl-gcc)
if(MUSL_GCC AND NOT CMAKE_CROSSCOMPILING)
  set(musl_program ${PROJECT_BINARY_DIR}/targets/attach_musl)
  add_custom_command(OUTPUT ${musl_program} DEPENDS targets/waits.c attach_static
                     COMMAND ${MUSL_GCC} ${CMAKE_CURRENT_SOURCE_DIR}/targets/waits.c -o ${musl_program})
  add_custom_target(attach_musl_program DEPENDS ${musl_program})
  add_dependencies(test_targets attach_musl_program)
endif()

stacktap_test(attach_test LABEL e2e LIBRARIES test_support
              SOURCES subject.cpp campaign_test.cpp commands_test.cpp confinement_test.cpp)
# These would starve a test beside them.
stacktap_test(crowd_tests LABEL e2e ALONE LIBRARIES test_support SOURCES subject.cpp crowd_test.cpp)
stacktap_test(inject_test LABEL unit SOURCES inject_test.cpp LIBRARIES stacktap_attach)
