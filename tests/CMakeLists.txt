# Engines with known faults and delays. The second is built for an ABI that does not exist.
foreach(name mock stale)
  add_library(${name} MODULE measure/mock.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
endforeach()
target_compile_definitions(stale PRIVATE MOCK_ABI=999)

# Operator kernels with planted bugs, and a stand-in for libinfiniop.
foreach(name planted infiniop)
  add_library(${name} MODULE ops/${name}.c)
  target_link_libraries(${name} PRIVATE vecbench_internal)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ops)
endforeach()

# For LD_PRELOAD.
foreach(source data/trust.c faults/inject.c ranks/funneled.c threads/handoffs.c)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# Has each __wrap_NAME that the source defines called in place of NAME.
function(link_wrappers target source)
  file(READ ${source} text)
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wraps "${text}")
  list(TRANSFORM wraps REPLACE "__wrap_" "LINKER:--wrap=")
  target_link_options(${target} PRIVATE ${wraps})
endfunction()

add_subdirectory(fuzz)

add_library(glib_locks OBJECT threads/glib_locks.c)
target_link_libraries(glib_locks PRIVATE vecbench_dependencies)
if(VECBENCH_SANITIZE STREQUAL thread)
  target_link_libraries(vecbench PRIVATE glib_locks)
  link_wrappers(vecbench threads/glib_locks.c)
endif()

# tests/install builds it against an installation. It is named here for the linter.
add_library(nearest OBJECT EXCLUDE_FROM_ALL install/user/nearest.c)
target_link_libraries(nearest PRIVATE vecbench_shared)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka is not installed: the unit tests are left out")
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE vecbench_internal PkgConfig::CMOCKA)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_compile_definitions(test_graph_changes PRIVATE
  FORMAT_1_INDEX="${CMAKE_CURRENT_SOURCE_DIR}/stored/graph-1.index")
foreach(isa scalar avx2)
  if(isa STREQUAL scalar OR CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_test(NAME test_sketch_${isa} COMMAND test_sketch)
    set_tests_properties(test_sketch_${isa} PROPERTIES ENVIRONMENT VECBENCH_ISA=${isa})
  endif()
endforeach()
