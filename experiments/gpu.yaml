# The GPU engines side by side, in a few minutes: the timings of scripts/gpu-check.
name: gpu
variables:
  cuda: cuda
  cuvs: cuvs
metric: cosine
k: 10
time: 1s
passes: 1
timeout: 2m

datasets:
  - generate: embedding
    rows: 1M
    dim: 1024
    query-rows: 4096

engines:
  - engine: ${cuda}-flat
    set: {scan: [int8, float32, float16]}
    batch: [1, 128]
    filter: [none, uniform:1%]
  - engine: ${cuda}-flat
    search: {buffers: [persistent, per-call], streams: [per-thread, shared]}
    threads: 4
  - engine: ${cuvs}-flat
    batch: [1, 128]
  - engine: ['${cuda}-graph', '${cuvs}-cagra']
    set: {graph_degree: 32, intermediate_graph_degree: 64}
    recall: 0.95
    batch: [1, 512]
