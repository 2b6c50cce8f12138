# The graph engine beside its peers, each over a grid of its own. bench/graph makes the data, and
# runs this once for each set, with the variables that suit its size.
name: graph
variables:
  data: ../build/bench-data/graph
  python: python3
  M: [16, 32]
  links: 32
  lists: 1024
  subvectors: 64
recall: [0.95, 0.99]
threads: [1, 2]
passes: 1
rounds: 3
time: 0.6s

datasets:
  - name: fashion-mnist
    base: ${data}/fashion-mnist.u8bin
    query: ${data}/fashion-mnist-4000.u8bin
    metric: l2
  - name: fashion-rotated
    base: ${data}/fashion-rotated.fbin
    query: ${data}/fashion-rotated-4000.fbin
    metric: l2
  - name: minilm
    base: ${data}/minilm.fbin
    query: ${data}/minilm-4000.fbin
    metric: cosine
  - {name: embedding-128, generate: embedding, rows: 1M, dim: 128, query-rows: 4K, metric: cosine}
  - {name: embedding-768, generate: embedding, rows: 200K, dim: 768, query-rows: 4K, metric: cosine}

engines:
  - engine: graph
    set: {graph_degree: 32}
  - engine: hnswlib
    set: {M: "${M}", ef_construction: 200}
  - engine: hnswlib
    label: hnswlib, quick build
    set: {M: 16, ef_construction: 100}
  - engine: faiss
    label: Faiss HNSW
    set: {key: "HNSW${links}", efConstruction: 128}
  - engine: faiss
    label: Faiss FastScan
    set: {key: "IVF${lists},PQ${subvectors}x4fs,RFlat", train_ratio: 0.25}
    search: {k_factor_rf: [3, 10]}
  - engine: python
    label: USearch
    set: {class: usearch, interpreter: "${python}", storage: f16, connectivity: "${links}"}
  - engine: python
    label: ScaNN
    set: {class: scann, interpreter: "${python}", leaves: "${lists}"}
    search: {reorder: [30, 100]}
  - engine: python
    label: rabitqlib
    set: {class: rabitqlib, interpreter: "${python}", nbits: 32}
