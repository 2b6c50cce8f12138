# Faiss inverted lists of whole vectors, over your own files. Each index is built once.
#   vecbench run experiments/ivfflat.yaml -o ivfflat --with base=base.fvecs --with query=query.fvecs
#   vecbench report ivfflat -o ivfflat.sqlite --schema faiss-suite
# Change any list in the same way: --with centroid=256,512 --with nprobe=8,32
name: ivfflat
variables:
  centroid: 1024..8192 by 1024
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
      key: IVF${centroid},Flat
      train_ratio: 0.1
    search:
      nprobe: 32..512 by 32
