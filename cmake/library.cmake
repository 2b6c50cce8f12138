file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")
if(NOT TARGET PkgConfig::LMDB OR NOT VECBENCH_WITH_LMDB)
  list(FILTER library_sources EXCLUDE REGEX "/src/collection/|/src/service/(routes|catalog|seats)\\.c$")
endif()

# A file named for an instruction set is compiled for it, and called only after a run-time check.
set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
set(dotprod_flags -march=armv8.2-a+dotprod)
set(own_sets avx2 avx512)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(own_sets neon dotprod)
endif()
foreach(isa avx2 avx512 neon dotprod)
  set(isa_sources ${library_sources})
  list(FILTER isa_sources INCLUDE REGEX "[/_]${isa}\\.c$")
  if(isa IN_LIST own_sets)
    set_source_files_properties(${isa_sources} PROPERTIES COMPILE_OPTIONS "${${isa}_flags}")
  else()
    list(REMOVE_ITEM library_sources ${isa_sources})
  endif()
endforeach()

# Instrumenting the kernels takes minutes, and they neither parse nor lock.
if(VECBENCH_SANITIZE MATCHES "fuzz|thread")
  file(GLOB kernel_sources src/kernels/*.c src/ops/cpu/*.c)
  set_property(SOURCE ${kernel_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()

add_library(vecbench_objects OBJECT ${library_sources})
target_include_directories(vecbench_objects PUBLIC include src)
target_compile_definitions(vecbench_objects PUBLIC VB_VERSION="${PROJECT_VERSION}")
target_link_libraries(vecbench_objects PUBLIC vecbench_dependencies)

# What records say of this build, and where an installed program finds its library and plug-ins.
set(revision_header ${PROJECT_BINARY_DIR}/revision/revision.h)
add_custom_target(vecbench_revision BYPRODUCTS ${revision_header} COMMENT "Reading the git revision"
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${revision_header}
          -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake)
add_dependencies(vecbench_objects vecbench_revision)
set_source_files_properties(src/probe/machine.c PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/revision
  COMPILE_DEFINITIONS "VB_COMPILER=\"${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\"")
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH bin_to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
set_source_files_properties(src/base/plugins.c PROPERTIES
  COMPILE_DEFINITIONS "VB_BIN_TO_LIB=\"${bin_to_lib}\";VB_BIN_TO_DATA=\"${bin_to_data}\"")

# Links give a build tree an installation's layout, so no path of this machine is compiled in.
set(VECBENCH_SYSTEMS ${PROJECT_SOURCE_DIR}/build/systems CACHE PATH
  "Where scripts/systems puts OpenViking and PostgreSQL")
set(build_data ${PROJECT_BINARY_DIR}/share/vecbench)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench ${build_data})
file(CREATE_LINK ${VECBENCH_SYSTEMS} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench/systems SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/experiments ${build_data}/experiments SYMBOLIC)

# The command and the tests link this one, which keeps the internal symbols.
add_library(vecbench_internal STATIC)
target_link_libraries(vecbench_internal PUBLIC vecbench_objects)

add_library(vecbench_shared SHARED)
target_link_libraries(vecbench_shared PRIVATE vecbench_objects)
target_include_directories(vecbench_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(vecbench_shared PROPERTIES OUTPUT_NAME vecbench EXPORT_NAME vecbench)
if(NOT SKBUILD) # a wheel cannot hold links
  set_target_properties(vecbench_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
