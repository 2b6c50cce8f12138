# The public sets of `vecbench data list`. docs/data.md describes the keys.
# The MD5 sums are TEXMEX's own. The SHA-256 sums are as several unrelated users recorded them.

- name: siftsmall
  about: SIFT descriptors, for a quick trial (TEXMEX)
  <<: &sift {dim: 128, metric: l2}
  rows: 10K
  query-rows: 100
  base: siftsmall_base.fvecs
  query: siftsmall_query.fvecs
  truth: siftsmall_groundtruth.ivecs
  files:
    - url: ftp://ftp.irisa.fr/local/texmex/corpus/siftsmall.tar.gz
      md5: 0b8324a7a82d7f2663d7dcbd57642df7
      members: [siftsmall_base.fvecs, siftsmall_query.fvecs, siftsmall_groundtruth.ivecs]

- name: sift-1m
  about: SIFT descriptors (ann-benchmarks)
  <<: *sift
  rows: 1M
  base: sift-128-euclidean.hdf5
  files:
    - url: https://ann-benchmarks.com/sift-128-euclidean.hdf5
      bytes: 525128288
      sha256: dd6f0a6ed6b7ebb8934680f861a33ed01ff33991eaee4fd60914d854a0ca5984

- name: sift-1m-fvecs
  about: SIFT descriptors (TEXMEX)
  <<: *sift
  rows: 1M
  base: sift_base.fvecs
  query: sift_query.fvecs
  truth: sift_groundtruth.ivecs
  files:
    - url: ftp://ftp.irisa.fr/local/texmex/corpus/sift.tar.gz
      bytes: 168280445
      md5: b23d1b3b2ee8469d819b61ca900ef0ed
      members: [sift_base.fvecs, sift_query.fvecs, sift_groundtruth.ivecs]

- name: gist-1m
  about: GIST descriptors (ann-benchmarks)
  <<: &gist {rows: 1M, dim: 960, query-rows: 1K, metric: l2}
  base: gist-960-euclidean.hdf5
  files:
    - url: https://ann-benchmarks.com/gist-960-euclidean.hdf5

- name: gist-1m-fvecs
  about: GIST descriptors (TEXMEX)
  <<: *gist
  base: gist_base.fvecs
  query: gist_query.fvecs
  truth: gist_groundtruth.ivecs
  files:
    - url: ftp://ftp.irisa.fr/local/texmex/corpus/gist.tar.gz
      md5: 31185e0f00854f74d27e8ad8d52628a9
      members: [gist_base.fvecs, gist_query.fvecs, gist_groundtruth.ivecs]

- name: glove-100
  about: Word vectors (ann-benchmarks)
  rows: 1183514
  dim: 100
  metric: cosine
  base: glove-100-angular.hdf5
  files:
    - url: https://ann-benchmarks.com/glove-100-angular.hdf5
      bytes: 485413888
      sha256: 544af1d5e84e112cd4749571dcfd8ca109818a572f850af75a3a09e093a953c4

- name: fashion-mnist
  about: Pixels of small images (ann-benchmarks)
  rows: 60K
  dim: 784
  metric: l2
  base: fashion-mnist-784-euclidean.hdf5
  files:
    - url: https://ann-benchmarks.com/fashion-mnist-784-euclidean.hdf5

- name: deep-10m
  about: Image embeddings (ann-benchmarks)
  rows: 9990000
  dim: 96
  metric: cosine
  base: deep-image-96-angular.hdf5
  files:
    - url: https://ann-benchmarks.com/deep-image-96-angular.hdf5

- name: deep-10m-fbin
  about: The start of deep-1b, with its own truth (big-ann)
  <<: &deep {dim: 96, metric: l2, base: base.fbin, query: query.fbin, truth: truth.bin}
  rows: 10M
  files:
    - &deep-base
      url: https://storage.yandexcloud.net/yandex-research/ann-datasets/DEEP/base.1B.fbin
      as: base.fbin
      prefix: true
    - &deep-query
      url: https://storage.yandexcloud.net/yandex-research/ann-datasets/DEEP/query.public.10K.fbin
      as: query.fbin
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/deep-10M
      as: truth.bin

- name: deep-1b
  about: Image embeddings (big-ann)
  <<: *deep
  rows: 1e9
  files:
    - *deep-base
    - *deep-query
    - url: https://storage.yandexcloud.net/yandex-research/ann-datasets/deep_new_groundtruth.public.10K.bin
      as: truth.bin

- name: bigann-10m
  about: The start of bigann-1b, with its own truth (big-ann)
  <<: &bigann {dim: 128, dtype: uint8, metric: l2, base: base.u8bin, query: query.u8bin, truth: truth.bin}
  rows: 10M
  files:
    - &bigann-base
      url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/base.1B.u8bin
      as: base.u8bin
      prefix: true
    - &bigann-query
      url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/query.public.10K.u8bin
      as: query.u8bin
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/bigann-10M
      as: truth.bin

- name: bigann-1b
  about: SIFT descriptors as bytes (big-ann)
  <<: *bigann
  rows: 1e9
  files:
    - *bigann-base
    - *bigann-query
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/GT.public.1B.ibin
      as: truth.bin

- name: text2image-10m
  about: The start of text2image-1b, with its own truth (big-ann)
  <<: &t2i {dim: 200, query-rows: 100K, metric: ip, base: base.fbin, query: query.fbin}
  rows: 10M
  truth: truth.bin
  files:
    - &t2i-base
      url: https://storage.yandexcloud.net/yandex-research/ann-datasets/T2I/base.1B.fbin
      as: base.fbin
      prefix: true
    - &t2i-query
      url: https://storage.yandexcloud.net/yandex-research/ann-datasets/T2I/query.public.100K.fbin
      as: query.fbin
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/text2image-10M
      as: truth.bin

- name: text2image-1b
  about: Image embeddings, searched by text (big-ann)
  <<: *t2i
  rows: 1e9
  files: [*t2i-base, *t2i-query]

- name: yfcc-10m
  about: Image embeddings with tags; the truth is filtered (big-ann)
  rows: 10M
  dim: 192
  dtype: uint8
  query-rows: 100K
  metric: l2
  base: base.u8bin
  query: query.u8bin
  truth: filtered-truth.bin
  files:
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/base.10M.u8bin
      as: base.u8bin
      prefix: true
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/query.public.100K.u8bin
      as: query.u8bin
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/base.metadata.10M.spmat
      as: base.spmat
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/query.metadata.public.100K.spmat
      as: query.spmat
    - url: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/GT.public.ibin
      as: filtered-truth.bin

- name: wiki-all-1m
  <<: &wiki {about: Embeddings of Wikipedia (cuVS), dim: 768, metric: l2, query: queries.fbin}
  rows: 1M
  base: base.1M.fbin
  truth: groundtruth.1M.neighbors.ibin
  files:
    - url: https://data.rapids.ai/raft/datasets/wiki_all_1M/wiki_all_1M.tar
      members: [base.1M.fbin, queries.fbin, groundtruth.1M.neighbors.ibin]

- name: wiki-all-10m
  <<: *wiki
  rows: 10M
  base: base.10M.fbin
  truth: groundtruth.10M.neighbors.ibin
  files:
    - url: https://data.rapids.ai/raft/datasets/wiki_all_10M/wiki_all_10M.tar
      members: [base.10M.fbin, queries.fbin, groundtruth.10M.neighbors.ibin]

- name: dbpedia-openai
  about: OpenAI embeddings of DBpedia (ann-benchmarks)
  rows: 990K
  dim: 1536
  metric: cosine
  base: dbpedia-openai-1000k-angular.hdf5
  files:
    - url: https://ann-benchmarks.com/dbpedia-openai-1000k-angular.hdf5

- name: cohere-1m
  <<: &cohere
    about: Cohere embeddings of Wikipedia (VectorDBBench)
    dim: 768
    query-rows: 1K
    metric: cosine
    query: test.parquet
    truth: neighbors.parquet
  rows: 1M
  base: train.parquet
  files:
    - url: https://assets.zilliz.com/benchmark/cohere_medium_1m/train.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_medium_1m/test.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_medium_1m/neighbors.parquet

- name: cohere-10m
  <<: *cohere
  rows: 10M
  base: .
  files:
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-00-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-01-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-02-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-03-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-04-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-05-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-06-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-07-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-08-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/train-09-of-10.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/test.parquet
    - url: https://assets.zilliz.com/benchmark/cohere_large_10m/neighbors.parquet

- name: vibe-yahoo
  about: MiniLM embeddings of Yahoo Answers (VIBE)
  rows: 677305
  dim: 384
  query-rows: 1K
  metric: cosine
  base: yahoo-minilm-384-normalized.hdf5
  files:
    - url: https://huggingface.co/datasets/vector-index-bench/vibe/resolve/main/yahoo-minilm-384-normalized.hdf5
