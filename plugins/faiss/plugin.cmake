# The old kind of search path outranks LD_LIBRARY_PATH, which may name another Faiss.
add_library(faiss_settings INTERFACE)
target_link_options(faiss_settings INTERFACE LINKER:--disable-new-dtags)

add_plugin(faiss plugins/faiss/engine.cpp plugins/faiss/build.cpp plugins/faiss/key.cpp
  plugins/faiss/library.cpp)
target_link_libraries(faiss_plugin PRIVATE faiss_settings)

if(VECBENCH_TESTS)
  add_executable(faiss_loop bench/faiss_loop.cpp)
  target_link_libraries(faiss_loop PRIVATE plugin_settings faiss_settings)
  set_target_properties(faiss_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()

if(NOT VECBENCH_FAISS)
  target_compile_definitions(faiss_settings INTERFACE VB_FAISS_WHEEL=1)
  target_link_libraries(faiss_settings INTERFACE ${faiss_wheel})
  target_link_options(faiss_settings INTERFACE
    LINKER:-rpath-link,${VECBENCH_DOWNLOADS}/faiss-cpu/faiss_cpu.libs)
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
target_compile_definitions(faiss_settings INTERFACE VB_FAISS_WHEEL=0)
target_include_directories(faiss_settings SYSTEM INTERFACE ${faiss_headers})
target_link_libraries(faiss_settings INTERFACE ${faiss_library})
set_target_properties(faiss_plugin PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(faiss_library MATCHES "\\.a$")
  find_package(LAPACK REQUIRED)
  target_link_libraries(faiss_settings INTERFACE LAPACK::LAPACK)
endif()
