# Faiss HNSW graphs, over your own files. Each index is built once.
#   vecbench run experiments/hnsw.yaml -o hnsw --with base=base.fvecs --with query=query.fvecs
#   vecbench report hnsw -o hnsw.sqlite --schema faiss-suite
# Change any list in the same way: --with M=16,32 --with efConstruction=40 --with efSearch=16,64
name: hnsw
variables:
  M: 8..64 by 8
metric: l2
k: [10, 100]
batch: 1
threads: [1, 2]
time: 3s
rounds: 3
timeout: 24h

datasets:
  - base:

engines:
  - engine: faiss
    set:
      key: HNSW${M}
      efConstruction: 8..64 by 8
    search:
      efSearch: 8..64 by 8
