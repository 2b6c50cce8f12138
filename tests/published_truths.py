"""The truths among the third-party data that need no filter."""

from typing import NamedTuple

import vectors
from support import real_data


class Published(NamedTuple):
    name: str
    base: str
    queries: str
    truth: str
    metric: str

    def __str__(self):
        return f"{self.name}/{self.truth}"

    def paths(self):
        """Of the base, the queries and the truth."""
        return [real_data(f"vectors/{self.name}") / file for file in self[1:4]]

    def arrays(self):
        parts = [path.name.partition(":") for path in self.paths()]
        return [vectors.load(self.paths()[0].with_name(file), name) for file, _, name in parts]


def in_hdf5(name, file, datasets, metric):
    return Published(name, *(f"{file}:{dataset}" for dataset in datasets.split()), metric)


PUBLISHED = [
    Published("siftsmall", "base.fvecs.gz", "query.fvecs", "groundtruth.ivecs", "l2"),
    Published("bigann10k", "base.u8bin", "query.u8bin", "groundtruth.ibin", "l2"),
    Published("fmnist1k", "base.npy", "query.npy", "groundtruth.npy", "l2"),
    Published("mnist50", "base.u8bin", "query.u8bin", "gt_l2.bin", "l2"),
    Published("mnist50", "base.u8bin", "query.u8bin", "gt_l1.bin", "l1"),
    Published("mnist50", "base.u8bin", "query_ip.u8bin", "gt_ip_a.bin", "ip"),
    Published("mnist50", "base.u8bin", "query_ip.u8bin", "gt_ip_b.bin", "ip"),
    in_hdf5("flann-sift10k", "sift10K_byte.h5", "dataset query match", "l2"),
    in_hdf5("flann-brief100k", "brief100K.h5", "dataset query indices", "hamming"),
    in_hdf5("opensearch", "data.hdf5", "train test neighbors", "l2"),
    in_hdf5("opensearch", "data-with-attr.hdf5", "train test neighbors", "l2"),
]
