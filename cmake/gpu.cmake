# The cuda and cuvs plug-ins, and their emulated twins for the tests. docs/gpu.md describes both.
option(VECBENCH_CUDA "Build the cuda plug-in, and the cuvs plug-in if cuVS is at hand" OFF)
set(VECBENCH_CUVS "" CACHE PATH "Your own cuVS, 26.10 or later: its install prefix")
if(NOT VECBENCH_CUDA)
  # Plug-ins are found by their files, so those of an earlier setting would go on loading, stale.
  foreach(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench ${PROJECT_BINARY_DIR}/tests/gpu/plugins)
    file(REMOVE ${folder}/cuda.so ${folder}/cuvs.so ${folder}/operators/nvidia.so)
  endforeach()
  return()
endif()

enable_language(CXX)
find_package(CUDAToolkit 12 REQUIRED)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

file(GLOB gpu_sources CONFIGURE_DEPENDS plugins/gpu/*.cpp plugins/gpu/*.cu)
file(GLOB cuda_sources CONFIGURE_DEPENDS plugins/cuda/*.cpp plugins/cuda/*.cu)
file(GLOB nvidia_sources CONFIGURE_DEPENDS plugins/cuda/operators/*.cpp plugins/cuda/operators/*.cu
  plugins/cuda/blas.cpp)
file(GLOB cuvs_sources CONFIGURE_DEPENDS plugins/cuvs/*.cpp)

set(cuvs_wheels ${VECBENCH_DOWNLOADS}/cuvs)
set(cuvs_prefixes ${VECBENCH_CUVS} ${cuvs_wheels}/libcuvs ${VECBENCH_DOWNLOADS}/cuvs-headers/libcuvs)
find_path(cuvs_headers cuvs/core/dataset.h PATHS ${cuvs_prefixes} PATH_SUFFIXES include
  NO_DEFAULT_PATH NO_CACHE)
find_library(cuvs_library cuvs_c PATHS ${cuvs_prefixes} PATH_SUFFIXES lib64 lib
  NO_DEFAULT_PATH NO_CACHE)
if(VECBENCH_CUVS AND NOT (cuvs_headers AND cuvs_library))
  message(FATAL_ERROR "VECBENCH_CUVS: no cuvs/core/dataset.h and libcuvs_c under ${VECBENCH_CUVS}")
endif()

add_library(gpu_settings INTERFACE)
target_include_directories(gpu_settings INTERFACE include plugins src)
target_include_directories(gpu_settings SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
if(cuvs_headers)
  target_include_directories(gpu_settings SYSTEM INTERFACE ${cuvs_headers})
endif()
target_compile_definitions(gpu_settings INTERFACE VB_VERSION="${PROJECT_VERSION}")
target_compile_options(gpu_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers;-fopenmp-simd>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;-Xcompiler=-fopenmp-simd>")
target_link_options(gpu_settings INTERFACE LINKER:--no-undefined)

if(VECBENCH_TESTS)
  add_subdirectory(tests/gpu)
endif()
if(VECBENCH_SANITIZE) # the sanitizers cannot see into a GPU
  return()
endif()

# Ampere's machine code also runs on Ada, and newer GPUs compile Hopper's PTX as they load it.
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile for")
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
enable_language(CUDA)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(VECBENCH_WERROR)
  target_compile_options(gpu_settings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()

add_library(gpu_shared OBJECT ${gpu_sources})
target_link_libraries(gpu_shared PUBLIC gpu_settings)

function(add_gpu_plugin name folder)
  add_library(${name}_plugin MODULE ${${name}_sources})
  target_link_libraries(${name}_plugin PRIVATE gpu_shared ${ARGN})
  set_target_properties(${name}_plugin PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder})
  install(TARGETS ${name}_plugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})
endfunction()

add_gpu_plugin(cuda vecbench CUDA::cublas)
add_gpu_plugin(nvidia vecbench/operators CUDA::cublas)
if(cuvs_library)
  add_gpu_plugin(cuvs vecbench ${cuvs_library})
  # The wheels find one another only from Python. The old kind of search path reaches them all.
  file(GLOB wheel_folders ${cuvs_wheels}/*/lib64)
  list(TRANSFORM wheel_folders PREPEND LINKER:-rpath,)
  target_link_options(cuvs_plugin PRIVATE LINKER:--disable-new-dtags ${wheel_folders})
endif()
