# Writes <lazy/NAME.h> for the library that pkg-config found as NAME: its header, and then a macro
# for each symbol that begins with the prefix. src/base/lazy.h says why. Sets lazy_file to
# the name that is loaded.
function(write_lazy_header name header prefix)
  list(GET ${name}_LINK_LIBRARIES 0 link)
  file(REAL_PATH ${link} library)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE facts
    COMMAND_ERROR_IS_FATAL ANY)
  if(NOT facts MATCHES "SONAME +([^\n]+)")
    message(FATAL_ERROR "${library} is not a shared library: pass -DVECBENCH_WITH_${name}=OFF")
  endif()
  set(file ${CMAKE_MATCH_1})
  cmake_path(GET library PARENT_PATH folder)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set(file ${folder}/${file})
  endif()
  set(lazy_file ${file} PARENT_SCOPE)
  set_property(GLOBAL APPEND PROPERTY lazy_libraries ${library})

  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${library} OUTPUT_VARIABLE listing
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " [BDRT] ${prefix}[A-Za-z0-9_]+" symbols "${listing}")
  list(TRANSFORM symbols REPLACE " . (.+)" "#undef \\1\n#define \\1 VB_LAZY(VB_LIB${name}, \\1)\n")
  list(JOIN symbols "" macros)
  string(TOLOWER ${name} stem)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/libraries/lazy/${stem}.h @ONLY CONTENT [[
#pragma once
#include <@header@>
#include "base/lazy.h"
#define VB_LIB@name@ "@file@"
@macros@]])
endfunction()
