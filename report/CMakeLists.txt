find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stacktap_report STATIC ${sources})
target_include_directories(stacktap_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(stacktap_report
  PUBLIC stacktap_shared stacktap_sanitized
  PRIVATE stacktap_warnings fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB ${DW_LIBRARY} ${ELF_LIBRARY}
          ${IBERTY_LIBRARY})
stacktap_compile_by_folder(stacktap_report)
include(symbols/libraries.cmake)
include(page/embed.cmake)
