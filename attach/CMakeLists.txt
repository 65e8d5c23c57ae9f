find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
# Statically, so that only `top` pays for loading them.
find_library(CURSES_ARCHIVE libncursesw.a REQUIRED)
find_library(TERMINFO_ARCHIVE libtinfo.a REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
list(FILTER sources EXCLUDE REGEX "/attach/(main\\.cpp$|packaging/|serve/)")
add_library(stacktap_attach STATIC ${sources})
target_link_libraries(stacktap_attach
  PUBLIC stacktap_record stacktap_report fmt::fmt
  PRIVATE stacktap_unwind stacktap_warnings CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog ZLIB::ZLIB
          ${CURSES_ARCHIVE} ${TERMINFO_ARCHIVE})
stacktap_compile_by_folder(stacktap_attach)

# The parser runs once, and takes far longer to optimise than to run.
set_source_files_properties(commands/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)

# The second program's own `serve_command` takes the place of the library's, which only hands over to it.
set_source_files_properties(commands/serve_elsewhere.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB_RECURSE serve_sources CONFIGURE_DEPENDS serve/*.cpp)
add_executable(stacktap main.cpp)
add_executable(stacktap-serve main.cpp ${serve_sources})
stacktap_compile_by_folder(stacktap-serve)
target_link_libraries(stacktap PRIVATE stacktap_attach stacktap_warnings)
target_link_libraries(stacktap-serve PRIVATE stacktap_attach stacktap_warnings PkgConfig::HTTPLIB)
set_target_properties(stacktap stacktap-serve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${STACKTAP_BIN_DIR})
# Where the tarball has its libraries. Unlike the newer tag, the old one serves their own dependencies too.
set_target_properties(stacktap stacktap-serve PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/stacktap"
                                                         BUILD_WITH_INSTALL_RPATH ON
                                                         LINK_OPTIONS LINKER:--disable-new-dtags)
add_dependencies(stacktap stacktap_agent stacktap-serve)
install(TARGETS stacktap stacktap-serve RUNTIME DESTINATION bin)

add_subdirectory(packaging)
