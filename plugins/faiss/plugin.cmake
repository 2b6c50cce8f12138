add_plugin(faiss plugins/faiss/engine.cpp plugins/faiss/build.cpp plugins/faiss/library.cpp)

# The old kind of search path outranks LD_LIBRARY_PATH, which may name another Faiss.
target_link_options(faiss_plugin PRIVATE LINKER:--disable-new-dtags LINKER:--no-undefined)

if(NOT VECBENCH_FAISS)
  target_compile_definitions(faiss_plugin PRIVATE VB_FAISS_WHEEL=1)
  target_link_libraries(faiss_plugin PRIVATE ${faiss_wheel})
  set_target_properties(faiss_plugin PROPERTIES INSTALL_RPATH "$ORIGIN/faiss-cpu/faiss")
  install(DIRECTORY ${VECBENCH_DOWNLOADS}/faiss-cpu DESTINATION ${plugin_folder}
    FILES_MATCHING PATTERN "lib*.so*" PATTERN "licenses/*" PATTERN "contrib" EXCLUDE)
  return()
endif()

# Faiss installs one library for each instruction set: take the widest that this CPU runs.
set(faiss_names faiss)
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
if(cpu_flags MATCHES "avx2")
  list(PREPEND faiss_names faiss_avx2)
endif()
if(cpu_flags MATCHES "avx512vl")
  list(PREPEND faiss_names faiss_avx512)
endif()
find_path(faiss_headers faiss/Index.h PATHS ${VECBENCH_FAISS} PATH_SUFFIXES include
  NO_DEFAULT_PATH NO_CACHE)
find_library(faiss_library NAMES ${faiss_names} PATHS ${VECBENCH_FAISS}
  PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE} build/faiss NO_DEFAULT_PATH NO_CACHE)
if(NOT faiss_headers OR NOT faiss_library)
  message(FATAL_ERROR "VECBENCH_FAISS: no faiss/Index.h and libfaiss under ${VECBENCH_FAISS}")
endif()
target_compile_definitions(faiss_plugin PRIVATE VB_FAISS_WHEEL=0)
target_include_directories(faiss_plugin SYSTEM PRIVATE ${faiss_headers})
target_link_libraries(faiss_plugin PRIVATE ${faiss_library})
set_target_properties(faiss_plugin PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(faiss_library MATCHES "\\.a$")
  find_package(LAPACK REQUIRED)
  target_link_libraries(faiss_plugin PRIVATE LAPACK::LAPACK)
endif()
