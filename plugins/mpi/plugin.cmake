# It has no engines, so it lies apart from the plug-ins that are opened in search of one.
pkg_check_modules(OPENMPI IMPORTED_TARGET ompi-c)
if(OPENMPI_FOUND)
  add_library(mpi_plugin MODULE plugins/mpi/library.c)
  target_include_directories(mpi_plugin PRIVATE include src)
  target_link_libraries(mpi_plugin PRIVATE PkgConfig::OPENMPI)
  set_target_properties(mpi_plugin PROPERTIES PREFIX "" OUTPUT_NAME mpi
    INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench/support)
  install(TARGETS mpi_plugin LIBRARY DESTINATION ${plugin_folder}/support)
endif()
