# The benchmark uses this too.
add_library(llvm_agreement STATIC agreement.cpp)
target_link_libraries(llvm_agreement PUBLIC test_support stacktap_report PRIVATE fmt::fmt)
target_compile_options(llvm_agreement PRIVATE -O0)

stacktap_test(symbols_tests LABEL e2e
  SOURCES debug_data_test.cpp narrowing_test.cpp rights_test.cpp running_test.cpp
  LIBRARIES llvm_agreement profile_builder)
target_compile_definitions(symbols_tests PRIVATE SUBJECT_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/subject")
