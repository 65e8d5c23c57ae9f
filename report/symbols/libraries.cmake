# What naming, disassembling and filtering link to. Capstone and libdebuginfod are loaded when they are first needed.
find_package(LibLZMA REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
find_path(DEBUGINFOD_INCLUDE_DIR elfutils/debuginfod.h REQUIRED)
target_include_directories(stacktap_report SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR} ${DEBUGINFOD_INCLUDE_DIR})
target_link_libraries(stacktap_report PRIVATE LibLZMA::LibLZMA ${RE2_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
