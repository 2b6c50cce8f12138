# scripts/fuzz links these. In other builds they are only compiled, for the warnings and the linter.
file(GLOB targets CONFIGURE_DEPENDS *.c)
if(NOT TARGET PkgConfig::LMDB OR NOT VECBENCH_WITH_LMDB)
  list(FILTER targets EXCLUDE REGEX "/requests\\.c$")
endif()
if(NOT VECBENCH_SANITIZE STREQUAL fuzz)
  add_library(fuzz_targets OBJECT ${targets})
  target_link_libraries(fuzz_targets PRIVATE vecbench_internal)
  return()
endif()

add_custom_target(fuzz_targets)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE vecbench_internal -fsanitize=fuzzer)
  add_dependencies(fuzz_targets fuzz_${name})

  # A target that defines __wrap_NAME has it called in place of NAME.
  file(READ ${source} text)
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wraps "${text}")
  list(TRANSFORM wraps REPLACE "__wrap_" "LINKER:--wrap=")
  target_link_options(fuzz_${name} PRIVATE ${wraps})
endforeach()

set(cli ${PROJECT_SOURCE_DIR}/src/cli)
target_sources(fuzz_case_strings PRIVATE ${cli}/suite_plan.c ${cli}/suite.c ${cli}/terminal.c)
