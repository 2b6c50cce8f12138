# CPack reads this as it packs. dpkg-shlibdeps cannot see the libraries that are loaded on first
# use, so the .deb recommends the packages that hold them, and NumPy for the python engine.
if(CPACK_GENERATOR STREQUAL DEB AND CPACK_VECBENCH_LAZY_LIBRARIES)
  execute_process(COMMAND dpkg-query --search ${CPACK_VECBENCH_LAZY_LIBRARIES}
    OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX REPLACE ":[^\n]*\n" ", " owners "${owners}")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "${owners}python3-numpy")
endif()
