# What `cmake --install`, CPack and pip put in place, beyond the plug-ins. docs/install.md lists it.
include(CMakePackageConfigHelpers)

install(TARGETS vecbench)
install(TARGETS vecbench_shared EXPORT vecbench INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/vecbench TYPE INCLUDE)
install(DIRECTORY experiments DESTINATION ${CMAKE_INSTALL_DATADIR}/vecbench)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(FILES packaging/completion/vecbench.bash RENAME vecbench
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion/_vecbench DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

if(NOT CMAKE_CROSSCOMPILING)
  set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
  add_custom_command(OUTPUT ${pages}/vecbench.1 DEPENDS vecbench COMMENT "Writing the man pages"
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${pages}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}
    COMMAND vecbench manual ${pages})
  add_custom_target(manual ALL DEPENDS ${pages}/vecbench.1)
  install(DIRECTORY ${pages} TYPE MAN)
endif()

if(SKBUILD) # the Python package loads a copy that lies inside it
  install(FILES $<TARGET_FILE:vecbench_shared> DESTINATION vecbench)
  return()
endif()

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/vecbench.pc.in vecbench.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/vecbench.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/vecbench)
install(EXPORT vecbench NAMESPACE vecbench:: FILE vecbench-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(vecbench-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/vecbench-config-version.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME vecbench-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The vecbench project")
set(CPACK_PACKAGE_DESCRIPTION
  "Measures the speed, recall and cost of a kernel, an index, a collection or a service.")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/debian.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian_layout.cmake)
get_property(CPACK_VECBENCH_LAZY_LIBRARIES GLOBAL PROPERTY lazy_libraries)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${VECBENCH_DOWNLOADS}/faiss-cpu/faiss_cpu.libs)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
