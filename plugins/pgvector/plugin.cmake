add_plugin(pgvector plugins/pgvector/engine.c plugins/pgvector/table.c plugins/pgvector/sql.c
  plugins/pgvector/cluster.c src/base/daemon.c)
target_include_directories(pgvector_plugin PRIVATE src)
target_compile_definitions(pgvector_plugin PRIVATE VB_SYSTEMS="${VECBENCH_SYSTEMS}")
target_link_libraries(pgvector_plugin PRIVATE PkgConfig::LIBPQ PkgConfig::REQUIRED_LIBS m)
