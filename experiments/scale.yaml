# The full matrix, which takes weeks. See what fits with --dry-run, and run it in slices, such as
# --with dim=128 --with metric=cosine --with batch=1,128. Give each slice a folder of its own:
# 'vecbench report' joins them.
name: scale
metric: [cosine, ip, l2]
k: [10, 100]
batch: [1, 8, 32, 128, 512]
filter:
  - none
  - uniform:100%
  - uniform:10%
  - uniform:1%
  - uniform:0.1%
  - skewed:10%
  - skewed:1%
  - skewed:0.1%
timeout: 24h

datasets:
  - generate: embedding
    rows: [10K, 100K, 1M, 5M, 10M]
    dim: [128, 768, 1024]
    normalize: true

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
    filter: none
  - engine: hnswlib
    set: {M: [16, 32], ef_construction: [128, 192]}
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
  - &updated {engine: openviking, layer: collection, change: 100, batch: 1, filter: none, k: 10}
  - <<: *updated
    engine: [flat, graph, cuvs-flat, cuvs-cagra, cuda-flat, cuda-graph]
    set: {write_policy: lazy}
