# Embeds the page in the library. join.cmake makes one C++ string of the files in web/.
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/web/*)
set(page_template ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
add_custom_command(OUTPUT ${page_template}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_template} -P ${CMAKE_CURRENT_LIST_DIR}/join.cmake
  DEPENDS ${page_files} ${CMAKE_CURRENT_LIST_DIR}/join.cmake
  COMMENT "Joining the page's files" VERBATIM)
target_sources(stacktap_report_page PRIVATE ${page_template})
