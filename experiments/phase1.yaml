# The first matrix to run on a new machine: exact against approximate search at the size of real
# sentence embeddings. Cut it down with, for example, --with rows=20K,100K --with time=2s.
name: phase1
metric: cosine
k: 10
batch: [1, 128]
filter: [none, uniform:1%]
timeout: 6h

datasets:
  - generate: embedding
    rows: [100K, 1M, 5M]
    dim: 1024

engines:
  - flat
  - engine: flat
    label: flat-float32
    set: {screen: off}
  - flat-int8
  - engine: faiss
    set: {key: Flat}
  - engine: graph
    set: &graphs {graph_degree: [32, 64], intermediate_graph_degree: [64, 96]}
    recall: [0.95, 0.99]
  - engine: graph
    set: *graphs
    search: {itopk_size: [32, 64, 128]}
  - engine: hnswlib
    set: {M: [16, 32], ef_construction: 128}
    recall: [0.95, 0.99]
  - engine: openviking
    label: native
    set: {quant: float}

  # Without a GPU, or without their plug-ins, these are recorded as unsupported.
  - engine: cuvs-flat
    set: {scan: [float32, float16]}
  - engine: cuda-flat
    set: {scan: [int8, float32, float16]}
  - engine: [cuvs-cagra, cuda-graph]
    set: *graphs
    recall: [0.95, 0.99]
  - engine: [cuvs-cagra, cuda-graph]
    set: *graphs
    search: {itopk_size: [32, 64, 128, 512, 2048]}
    filter: none
  - engine: cuvs-cagra
    set: {scan: [float16, int8]}
    recall: [0.95, 0.99]
    filter: none

  # One update of 100 records: the write, and the next query, which pays for a lazy rebuild.
  - &updated {engine: openviking, layer: collection, change: 100, batch: 1, filter: none}
  - <<: *updated
    engine: [flat, graph, cuvs-flat, cuvs-cagra, cuda-flat, cuda-graph]
    set: {write_policy: lazy}
