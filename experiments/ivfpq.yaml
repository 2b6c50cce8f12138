# Faiss inverted lists of product-quantised codes, over your own files. Each index is built once.
#   vecbench run experiments/ivfpq.yaml -o ivfpq --with base=base.fvecs --with query=query.fvecs
#   vecbench report ivfpq -o ivfpq.sqlite --schema faiss-suite
# Change any list in the same way: --with centroid=256,512 --with code=16 --with nprobe=8,32
name: ivfpq
variables:
  centroid: 1024..8192 by 1024
  code: [32, 64]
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
      key: IVF${centroid},PQ${code}
      train_ratio: 0.1
    search:
      nprobe: 32..512 by 32
