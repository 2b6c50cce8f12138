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
# loaded on first use. `doctor` shows what it ADDS, and the Debian PACKAGE to install.
function(optional_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PACKAGE;ADDS" LAZY)
  option(VECBENCH_WITH_${name} "Use ${name} if it is installed" ON)
  set(have 0)
  set(lazy_file "")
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
  string(TOLOWER ${name} shown)
  set_property(GLOBAL APPEND_STRING PROPERTY optional_libraries
    "{\"${shown}\", \"${arg_ADDS}\", \"${arg_PACKAGE}\", \"${lazy_file}\", ${have}},\n")
endfunction()

optional_library(ISAL libisal PACKAGE libisal-dev ADDS "fast gzip")
optional_library(HDF5 hdf5-serial hdf5 LAZY hdf5.h H5 PACKAGE libhdf5-dev ADDS "HDF5 files")
optional_library(SQLITE sqlite3 LAZY sqlite3.h sqlite3_ PACKAGE libsqlite3-dev ADDS "SQLite reports")
optional_library(LMDB lmdb PACKAGE liblmdb-dev ADDS "the reference collection and service")
optional_library(CURL libcurl>=7.85 LAZY curl/curl.h curl_
  PACKAGE libcurl4-openssl-dev ADDS "HTTP clients: services, models and downloads")
optional_library(ARCHIVE libarchive LAZY archive.h archive_
  PACKAGE libarchive-dev ADDS "unpacking fetched archives")
optional_library(MICROHTTPD libmicrohttpd LAZY microhttpd.h MHD_
  PACKAGE libmicrohttpd-dev ADDS "the reference service")

get_property(rows GLOBAL PROPERTY optional_libraries)
file(CONFIGURE OUTPUT libraries/optional_libraries.h CONTENT "@rows@" @ONLY)
