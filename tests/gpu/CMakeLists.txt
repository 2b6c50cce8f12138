# The GPU plug-ins' own sources, compiled for the host and linked to an emulator. Never installed.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# clang-tidy reads the plug-ins once, and cannot read the emulator, which is for GCC.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(emulator SHARED emulator/blocks.cpp emulator/runtime.cpp emulator/cublas.cpp)
target_link_libraries(emulator PUBLIC gpu_settings)
set_target_properties(emulator PROPERTIES CXX_VISIBILITY_PRESET default)
# A shadow stack would not follow the coroutines.
target_compile_options(emulator PRIVATE -fcf-protection=none)
target_compile_definitions(emulator INTERFACE VB_GPU_EMULATED)

set(kernels ${gpu_sources} ${cuda_sources} ${nvidia_sources})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX
  COMPILE_OPTIONS "-fno-strict-aliasing;-include;${CMAKE_CURRENT_SOURCE_DIR}/emulator/device.h")

add_library(emulated_shared OBJECT ${gpu_sources})
target_link_libraries(emulated_shared PUBLIC emulator)

function(add_emulated_plugin name folder)
  add_library(emulated_${name} MODULE ${${name}_sources})
  target_link_libraries(emulated_${name} PRIVATE emulated_shared)
  set_target_properties(emulated_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()

add_emulated_plugin(cuda plugins)
add_emulated_plugin(nvidia plugins/operators)
if(cuvs_headers)
  target_sources(emulator PRIVATE emulator/cuvs.cpp)
  add_emulated_plugin(cuvs plugins)
  set_target_properties(emulated_cuvs PROPERTIES EXPORT_COMPILE_COMMANDS ON)
endif()
