find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
pkg_check_modules(REQUIRED_LIBS REQUIRED IMPORTED_TARGET glib-2.0 yaml-0.1 jansson zlib libxxhash)

add_library(vecbench_dependencies INTERFACE)
target_link_libraries(vecbench_dependencies INTERFACE
  PkgConfig::REQUIRED_LIBS OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS} m)

# Links the first pkg-config module found and defines VB_HAVE_<name> as 1, or else as 0.
# -DVECBENCH_WITH_<name>=OFF leaves the library out.
function(optional_library name)
  option(VECBENCH_WITH_${name} "Use ${name} if it is installed" ON)
  set(have 0)
  if(VECBENCH_WITH_${name})
    pkg_search_module(${name} IMPORTED_TARGET ${ARGN})
    if(${name}_FOUND)
      set(have 1)
      target_link_libraries(vecbench_dependencies INTERFACE PkgConfig::${name})
    endif()
  endif()
  target_compile_definitions(vecbench_dependencies INTERFACE VB_HAVE_${name}=${have})
endfunction()

optional_library(ISAL libisal)
optional_library(HDF5 hdf5-serial hdf5)
optional_library(SQLITE sqlite3)
optional_library(LMDB lmdb)
optional_library(CURL libcurl)
optional_library(MICROHTTPD libmicrohttpd)
