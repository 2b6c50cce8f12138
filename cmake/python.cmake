# The python engine's process imports the package from beside the library, so the user's
# interpreter need not have it installed.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vecbench/python
  SYMBOLIC)
install(DIRECTORY python/vecbench DESTINATION ${CMAKE_INSTALL_LIBDIR}/vecbench/python
  PATTERN __pycache__ EXCLUDE)
