add_plugin(pgvector plugins/pgvector/engine.c plugins/pgvector/table.c plugins/pgvector/sql.c
  plugins/pgvector/cluster.c src/base/daemon.c src/base/guard.c src/base/plugins.c)
target_include_directories(pgvector_plugin PRIVATE src)
target_link_libraries(pgvector_plugin PRIVATE PkgConfig::LIBPQ PkgConfig::REQUIRED_LIBS m)
