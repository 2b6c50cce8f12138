cmake_minimum_required(VERSION 3.20)
project(vecbench VERSION 0.1.0 DESCRIPTION "A benchmark suite for vector search" LANGUAGES C)

option(VECBENCH_TESTS "Build the unit tests and the programs in bench/" ON)
option(VECBENCH_WERROR "Treat compiler warnings as errors" OFF)
option(VECBENCH_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(SKBUILD) # pip unpacks this folder of a wheel into the environment's prefix
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_DATA_DIR}/bin)
  set(CMAKE_INSTALL_LIBDIR ${SKBUILD_DATA_DIR}/lib)
  set(CMAKE_INSTALL_INCLUDEDIR ${SKBUILD_DATA_DIR}/include)
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/embed.cmake)
include(cmake/plugins.cmake)
include(cmake/gpu.cmake)
include(cmake/python.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(vecbench ${cli_sources})
target_link_libraries(vecbench PRIVATE vecbench_internal)

include(cmake/install.cmake)
if(NOT SKBUILD)
  include(cmake/suite.cmake)
endif()

if(VECBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)

  file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.c)
  foreach(source ${bench_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE vecbench_internal)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  endforeach()
  add_library(slowed MODULE bench/plugins/slowed.c)
  target_link_libraries(slowed PRIVATE vecbench_internal)
  set_target_properties(slowed PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
