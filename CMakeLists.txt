cmake_minimum_required(VERSION 3.20)
project(vecbench VERSION 0.1.0 DESCRIPTION "A benchmark suite for vector search" LANGUAGES C)

option(VECBENCH_TESTS "Build the unit tests and the programs in bench/" ON)
option(VECBENCH_WERROR "Treat compiler warnings as errors" OFF)
option(VECBENCH_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/page.cmake)
include(cmake/plugins.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(vecbench ${cli_sources})
target_link_libraries(vecbench PRIVATE vecbench_internal)

install(TARGETS vecbench vecbench_shared)
install(DIRECTORY include/vecbench TYPE INCLUDE)
include(cmake/suite.cmake)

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
endif()
