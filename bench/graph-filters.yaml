# Filtered search on the data of graph.yaml. It has fewer queries, as a peer can take 50 ms for one.
name: graph-filters
variables:
  data: ../build/bench-data/graph
  links: 32
  lists: 1024
filter: [uniform:1%, uniform:0.1%, skewed:1%, skewed:0.1%]
recall: 0.95
passes: 1
rounds: 1
time: 0.5s

datasets:
  - name: fashion-mnist
    base: ${data}/fashion-mnist.u8bin
    query: ${data}/fashion-mnist-400.u8bin
    metric: l2
  - name: fashion-rotated
    base: ${data}/fashion-rotated.fbin
    query: ${data}/fashion-rotated-400.fbin
    metric: l2
  - name: minilm
    base: ${data}/minilm.fbin
    query: ${data}/minilm-400.fbin
    metric: cosine
  - {name: embedding-128, generate: embedding, rows: 1M, dim: 128, query-rows: 400, metric: cosine}
  - {name: embedding-768, generate: embedding, rows: 200K, dim: 768, query-rows: 400, metric: cosine}

engines:
  - graph
  - engine: hnswlib
    set: {M: 32, ef_construction: 200}
  - engine: faiss
    set: {key: "HNSW${links}", efConstruction: 128}
    tune: efSearch=10..1024  # a wider search is slower than the Flat scan below
  - engine: faiss
    set: {key: [Flat, "IVF${lists},Flat"], train_ratio: 0.25}
