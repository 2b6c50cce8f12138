# Each plug-in is built if its library is at hand. scripts/plugins downloads them.
set(VECBENCH_DOWNLOADS ${PROJECT_SOURCE_DIR}/build/downloads CACHE PATH
  "Where scripts/plugins puts its libraries")
set(VECBENCH_FAISS "" CACHE PATH
  "Your own Faiss, 1.7.3 or later: its install prefix, or its source folder with build/ inside")

file(GLOB faiss_wheel CONFIGURE_DEPENDS ${VECBENCH_DOWNLOADS}/faiss-cpu/faiss/libfaiss.so)
file(GLOB hnswlib_info CONFIGURE_DEPENDS ${VECBENCH_DOWNLOADS}/hnswlib/PKG-INFO)
file(GLOB arrow_wheel CONFIGURE_DEPENDS ${VECBENCH_DOWNLOADS}/pyarrow/pyarrow/libparquet.so.*)
set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/vecbench)

add_library(plugin_settings INTERFACE)
target_include_directories(plugin_settings INTERFACE include plugins)
target_compile_options(plugin_settings INTERFACE -Wno-missing-field-initializers)
if(VECBENCH_FAISS OR faiss_wheel OR hnswlib_info OR arrow_wheel)
  enable_language(CXX)
  find_package(OpenMP REQUIRED COMPONENTS C CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(plugin_settings INTERFACE OpenMP::OpenMP_CXX)
endif()

# Builds lib/vecbench/<name>.so as the target <name>_plugin.
function(add_plugin name)
  add_library(${name}_plugin MODULE ${ARGN})
  target_link_libraries(${name}_plugin PRIVATE plugin_settings)
  set_target_properties(${name}_plugin PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench)
  install(TARGETS ${name}_plugin LIBRARY DESTINATION ${plugin_folder})
endfunction()

if(VECBENCH_FAISS OR faiss_wheel)
  include(plugins/faiss/plugin.cmake)
endif()
if(hnswlib_info)
  include(plugins/hnswlib/plugin.cmake)
endif()
if(arrow_wheel)
  include(plugins/parquet/plugin.cmake)
endif()
pkg_check_modules(LIBPQ IMPORTED_TARGET libpq)
if(LIBPQ_FOUND)
  include(plugins/pgvector/plugin.cmake)
endif()
include(plugins/mpi/plugin.cmake)
