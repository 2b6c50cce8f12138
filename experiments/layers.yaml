# What is left of an index's speed by the time a user sees it, and what a write costs: OpenViking,
# pgvector and the reference stack side by side. scripts/systems installs the first two.
# Every case with writes builds afresh, so try it small first: --with rows=12K --with passes=1.
name: layers
metric: cosine
k: 10
time: 3s
rounds: 3
passes: 3

datasets:
  - generate: embedding
    rows: 50K
    dim: 128
    query-rows: 2K

engines:
  # The bare index, as a ceiling.
  - {engine: flat, filter: &filters [none, uniform:1%]}
  - {engine: graph, filter: *filters, recall: 0.95}
  - {engine: openviking, filter: *filters, set: {quant: [float, int8]}}

  # The collection and the service, with each application's defaults.
  - &served
    engine: flat
    layer: [collection, service]
    filter: *filters
    threads: [1, 4, 16, 64]
  - {<<: *served, engine: graph, recall: 0.95}
  - {<<: *served, engine: openviking}
  - {<<: *served, engine: pgvector, label: pgvector exact, layer: service, set: {index: exact}}
  - {<<: *served, engine: pgvector, label: pgvector hnsw, layer: service, recall: 0.95}

  # One write and the next answer, then a restart.
  - &written
    engine: flat
    layer: service
    change: [1, 100, 1%, 10K]
    restart: on
    passes: 1
  - {<<: *written, engine: graph}
  - {<<: *written, engine: graph, label: graph lazy, set: {write_policy: lazy}}
  - {<<: *written, engine: openviking}
  - {<<: *written, engine: pgvector, label: pgvector hnsw}

  # Searches beside a stream of writes.
  - &mixed
    engine: flat
    layer: service
    write-rate: [0.1, 1, 10, 100]
    passes: 1
  - {<<: *mixed, engine: graph}
  - {<<: *mixed, engine: graph, label: graph lazy, set: {write_policy: lazy}}
  - {<<: *mixed, engine: openviking}
  - {<<: *mixed, engine: pgvector, label: pgvector hnsw}
