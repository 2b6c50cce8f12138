# The drop-in programs are links to vecbench, which looks at the name that it was called by.
set(suite_programs subset randset index groundtruth benchmark)
file(RELATIVE_PATH installed_target
  ${CMAKE_INSTALL_FULL_LIBEXECDIR}/vecbench ${CMAKE_INSTALL_FULL_BINDIR}/vecbench)

set(links ${PROJECT_BINARY_DIR}/suite)
set(installed_links ${PROJECT_BINARY_DIR}/CMakeFiles/suite)
file(MAKE_DIRECTORY ${links} ${installed_links})
foreach(program ${suite_programs})
  file(CREATE_LINK ../bin/vecbench ${links}/${program} SYMBOLIC)
  file(CREATE_LINK ${installed_target} ${installed_links}/${program} SYMBOLIC)
endforeach()
install(DIRECTORY ${installed_links}/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/vecbench)

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK vecbench ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/infiniop-test SYMBOLIC)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/infiniop-test TYPE BIN)
