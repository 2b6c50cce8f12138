# pyarrow's wheel carries Apache Arrow's libparquet, which needs no Python.
set(arrow ${VECBENCH_DOWNLOADS}/pyarrow/pyarrow)
file(GLOB arrow_libraries ${arrow}/libparquet.so.* ${arrow}/libarrow.so.*)

add_plugin(parquet plugins/parquet/read.cpp plugins/parquet/write.cpp)
target_include_directories(parquet_plugin PRIVATE src)
target_include_directories(parquet_plugin SYSTEM PRIVATE ${arrow}/include)
target_link_libraries(parquet_plugin PRIVATE ${arrow_libraries})
# Every .so in the plug-in folder is taken for an engine.
set_target_properties(parquet_plugin PROPERTIES SUFFIX .format INSTALL_RPATH "$ORIGIN/arrow")

file(GLOB arrow_licenses ${arrow}-*.dist-info/licenses/*)
install(FILES ${arrow_libraries} ${arrow_licenses} DESTINATION ${plugin_folder}/arrow)
