# cmake -DOUTPUT=FILE -P join.cmake: writes the C++ source that holds the whole page.
#
# The scripts are ES modules, so that tsc checks each one's imports. Here they become one module, each after those
# that it imports. So a script imports only as `import { a, b } from '../folder/file.js';`, exports only its
# declarations, and shares no top-level name with another.
cmake_minimum_required(VERSION 3.25)
set(web ${CMAKE_CURRENT_LIST_DIR}/web)
# Lowest first. A script may import from its own folder and from those before it.
set(layers base model flame panels main.js)

function(layer_of name result)
  string(REGEX MATCH "^[^/]+" folder ${name})
  list(FIND layers ${folder} layer)
  set(${result} ${layer} PARENT_SCOPE)
endfunction()

# Reads a file without its indentation, its blank lines, its type annotations, and the comments that start a line.
function(read_compact name result)
  file(READ ${web}/${name} text)
  string(REGEX REPLACE "\n +" "\n" text "\n${text}")
  string(REGEX REPLACE "\n/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "\n" text "${text}")
  string(REGEX REPLACE "/\\*\\* @type [^*]*\\*/ " "" text "${text}")
  string(REGEX REPLACE "\n//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n\n+" "\n" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(add_script name)
  get_property(added GLOBAL PROPERTY added_scripts)
  if(name IN_LIST added)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY added_scripts ${name})
  read_compact(${name} text)
  string(REGEX MATCHALL "} from '[./a-z_]+\\.js'" imports "${text}")
  layer_of(${name} layer)
  foreach(import IN LISTS imports)
    string(REGEX MATCH "[./a-z_]+\\.js" relative "${import}")
    cmake_path(SET imported NORMALIZE ${name}/../${relative})
    layer_of(${imported} imported_layer)
    if(imported_layer GREATER layer)
      message(FATAL_ERROR "${name} may not import ${imported}: the layers are ${layers}")
    endif()
    add_script(${imported})
  endforeach()
  string(REGEX REPLACE "\nimport {[^}]*} from '[^']*';" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set_property(GLOBAL APPEND_STRING PROPERTY script "${text}")
endfunction()

add_script(main.js)
get_property(script GLOBAL PROPERTY script)
read_compact(page.css style)
read_compact(page.html page)
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
string(STRIP "${page}" page)
file(WRITE ${OUTPUT} "#include \"report/page/page_template.h\"
const std::string_view stacktap::report::page::kPageTemplate = R\"page(${page}\n)page\";
")
