find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

add_library(stacktap_report STATIC
  options.cpp
  outputs.cpp
  read_profiles.cpp
  render.cpp
  analysis/breakdown.cpp
  analysis/call_tree.cpp
  analysis/filters.cpp
  analysis/health.cpp
  analysis/hints.cpp
  formats/gzip.cpp
  formats/json.cpp
  formats/recording_reader.cpp
  formats/recording_writer.cpp
  model/merger.cpp
  model/profile.cpp
  symbols/demangle.cpp
  symbols/elf_file.cpp
  symbols/function_starts.cpp
  symbols/plt_x86_64.cpp
  symbols/symbol_table.cpp
  symbols/symbolize.cpp
  text/layout.cpp
  text/printable.cpp
  text/quantities.cpp
  text/short_name.cpp
  views/breakdown.cpp
  views/collapsed.cpp
  views/flat.cpp
  views/hottest_paths.cpp
  views/overview.cpp
  views/phrases.cpp
  views/summary.cpp
  views/traces.cpp
  views/tree.cpp)
target_include_directories(stacktap_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(stacktap_report
  PUBLIC stacktap_shared stacktap_sanitized
  PRIVATE stacktap_warnings fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB ${DW_LIBRARY} ${ELF_LIBRARY}
          ${IBERTY_LIBRARY})
