if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
    OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
  message(FATAL_ERROR "vecbench needs 64-bit Linux on x86_64 or aarch64, and this build is for "
    "${bits}-bit ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)

# No implicit fused multiply-add: truth and generated data must round alike on every CPU.
set(c_flags -Wall -Wextra -Wshadow -Wformat=2 -Wvla -ffp-contract=off -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND c_flags -fsigned-char) # as on x86
endif()
if(VECBENCH_WERROR)
  list(APPEND c_flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${c_flags}>")

# VECBENCH_SANITIZE is ON, fuzz (the same, with libFuzzer's coverage) or thread.
if(VECBENCH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  if(VECBENCH_SANITIZE STREQUAL fuzz)
    list(APPEND sanitizers -fsanitize=fuzzer-no-link)
  elseif(VECBENCH_SANITIZE STREQUAL thread)
    set(sanitizers -fsanitize=thread)
  endif()
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
endif()
