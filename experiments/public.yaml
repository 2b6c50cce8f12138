# The usual public sets, to check what generated data showed. To have one fetched, name it:
#   vecbench run experiments/public.yaml -o public --with public=sift-1m
# If you have the files already, put them in one folder, and name it and them:
#   vecbench run experiments/public.yaml -o public --with data=FOLDER --dataset sift-1m,glove-100
name: public
variables:
  data:
k: [10, 100]
batch: [1, 128]
timeout: 12h

datasets:
  # From ann-benchmarks.com. Each file holds its queries and names its metric.
  - name: fashion-mnist
    base: ${data}/fashion-mnist-784-euclidean.hdf5
  - name: sift-1m
    base: ${data}/sift-128-euclidean.hdf5
  - name: glove-100
    base: ${data}/glove-100-angular.hdf5
  - name: deep-10m
    base: ${data}/deep-image-96-angular.hdf5

  # From data.rapids.ai/raft/datasets, each archive unpacked into a folder of its name.
  - name: wiki-all-1m
    base: ${data}/wiki_all_1M/base.1M.fbin
    query: ${data}/wiki_all_1M/queries.fbin
    metric: l2
  - name: wiki-all-10m
    base: ${data}/wiki_all_10M/base.10M.fbin
    query: ${data}/wiki_all_10M/queries.fbin
    metric: l2

engines:
  - flat
  - flat-int8
  - engine: faiss
    set: {key: Flat}
  - engine: faiss
    set: {key: ["IVF1024,Flat", HNSW32]}
    recall: [0.95, 0.99]
  - engine: graph
    set: {graph_degree: [32, 64]}
    recall: [0.95, 0.99]
  - engine: hnswlib
    set: {M: [16, 32], ef_construction: 200}
    recall: [0.95, 0.99]
