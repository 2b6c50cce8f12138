include(cmake/lazy.cmake)

find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
pkg_check_modules(REQUIRED_LIBS REQUIRED IMPORTED_TARGET glib-2.0 yaml-0.1 jansson zlib libxxhash)

add_library(vecbench_dependencies INTERFACE)
target_link_libraries(vecbench_dependencies INTERFACE
  PkgConfig::REQUIRED_LIBS OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS} m)
target_include_directories(vecbench_dependencies SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/libraries)

# Links the first pkg-config module found and defines VB_HAVE_<name> as 1, or else as 0.
# -DVECBENCH_WITH_<name>=OFF leaves the library out. With LAZY HEADER PREFIX it is not linked, but
# loaded on first use.
function(optional_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LAZY)
  option(VECBENCH_WITH_${name} "Use ${name} if it is installed" ON)
  set(have 0)
  if(VECBENCH_WITH_${name})
    pkg_search_module(${name} IMPORTED_TARGET ${arg_UNPARSED_ARGUMENTS})
    if(${name}_FOUND)
      set(have 1)
    endif()
  endif()
  if(have AND arg_LAZY)
    write_lazy_header(${name} ${arg_LAZY})
    target_include_directories(vecbench_dependencies SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  elseif(have)
    target_link_libraries(vecbench_dependencies INTERFACE PkgConfig::${name})
  endif()
  target_compile_definitions(vecbench_dependencies INTERFACE VB_HAVE_${name}=${have})
endfunction()

optional_library(ISAL libisal)
optional_library(HDF5 hdf5-serial hdf5 LAZY hdf5.h H5)
optional_library(SQLITE sqlite3 LAZY sqlite3.h sqlite3_)
optional_library(LMDB lmdb)
optional_library(CURL libcurl LAZY curl/curl.h curl_)
optional_library(ARCHIVE libarchive LAZY archive.h archive_)
optional_library(MICROHTTPD libmicrohttpd LAZY microhttpd.h MHD_)
