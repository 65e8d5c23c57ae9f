# The same library twice: with its symbol table, and stripped of it.
foreach(variant whole stripped)
  add_library(report_subject_${variant} MODULE subject.cpp)
  target_compile_options(report_subject_${variant} PRIVATE -O0)
  target_link_options(report_subject_${variant} PRIVATE -Wl,--build-id)
endforeach()
target_link_options(report_subject_stripped PRIVATE -s)

stacktap_test(report_tests LABEL unit
  SOURCES findings_test.cpp json_test.cpp overview_test.cpp own_code_test.cpp recording_test.cpp short_name_test.cpp
          growth_test.cpp parts_test.cpp symbols_test.cpp views_test.cpp
  LIBRARIES profile_builder nlohmann_json::nlohmann_json rapidcheck library::zlib ${CMAKE_DL_LIBS})
add_dependencies(report_tests report_subject_whole report_subject_stripped)
target_compile_definitions(report_tests PRIVATE
  WHOLE_SUBJECT="$<TARGET_FILE:report_subject_whole>"
  STRIPPED_SUBJECT="$<TARGET_FILE:report_subject_stripped>"
  AARCH64_RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/aarch64.stacktap"
  VERSION_1_RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/version-1.stacktap"
  VERSION_2_RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/version-2.stacktap")
