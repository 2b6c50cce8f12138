# A little of everything in about a minute, on generated data.
name: smoke
metric: cosine
time: 1s
batch: [1, 32]

datasets:
  - generate: embedding
    rows: [10K, 50K]
    dim: 128
    query-rows: 2K

engines:
  - engine: flat
    filter: [none, uniform:10%, uniform:1%, skewed:1%]
  - engine: flat
    label: flat-float32
    set: {screen: off}
  - flat-int8
  - engine: graph
    recall: [0.95, 0.99]
  - engine: graph
    recall: 0.95
    filter: [uniform:10%, uniform:1%, skewed:1%]
    batch: 1
  - engine: faiss
    set: {key: "IVF128,Flat"}
    recall: [0.95, 0.99]
  - engine: hnswlib
    set: {M: 16, ef_construction: 100}
    recall: [0.95, 0.99]
    filter: [none, uniform:10%]
    batch: 1
