file(STRINGS ${hnswlib_info} hnswlib_version REGEX "^Version: " LIMIT_COUNT 1)
string(REPLACE "Version: " "" hnswlib_version "${hnswlib_version}")

add_plugin(hnswlib plugins/hnswlib/engine.cpp)
target_compile_definitions(hnswlib_plugin PRIVATE VB_HNSWLIB_VERSION="${hnswlib_version}")

# Narrowest first: of the standard library's templates that the objects share, the linker keeps
# the first copy, which every CPU that reaches it must be able to run.
set(hnswlib_sets scalar)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND hnswlib_sets avx2 avx512)
endif()
foreach(isa ${hnswlib_sets})
  add_library(hnswlib_${isa} OBJECT plugins/hnswlib/graph.cpp)
  target_include_directories(hnswlib_${isa} SYSTEM PRIVATE ${VECBENCH_DOWNLOADS}/hnswlib)
  target_compile_definitions(hnswlib_${isa} PRIVATE
    hnswlib=hnswlib_${isa} make_graph=make_graph_${isa})
  # Fused multiply-add, as in hnswlib's own build.
  target_compile_options(hnswlib_${isa} PRIVATE ${${isa}_flags} -ffp-contract=fast)
  target_link_libraries(hnswlib_${isa} PRIVATE plugin_settings)
  target_link_libraries(hnswlib_plugin PRIVATE hnswlib_${isa})
endforeach()
if(TARGET hnswlib_avx512) # GCC 12 warns about its own _mm512_reduce_add_ps
  target_compile_options(hnswlib_avx512 PRIVATE -Wno-uninitialized)
endif()
target_compile_definitions(hnswlib_scalar PRIVATE NO_MANUAL_VECTORIZATION)

# hnswlib prefetches by reading one link past the end of a list, and keeps labels unaligned.
if(VECBENCH_SANITIZE)
  foreach(isa ${hnswlib_sets})
    target_compile_options(hnswlib_${isa} PRIVATE -fno-sanitize=all)
  endforeach()
endif()
