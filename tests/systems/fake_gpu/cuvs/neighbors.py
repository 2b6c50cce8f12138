"""Squared L2 alone. Its CAGRA sees only graph_degree * itopk_size rows, so that both show."""

from types import SimpleNamespace

import numpy as np


def scan(rows, queries, k, prefilter, resources):
    distances = ((queries[:, None].astype(float) - rows) ** 2).sum(2)
    if prefilter is not None:
        passing = np.unpackbits(prefilter.view(np.uint8), count=len(rows), bitorder="little")
        distances[:, passing == 0] = np.inf
    ids = np.argsort(distances)[:, :k]
    return np.take_along_axis(distances, ids, 1), ids


def walk(params, index, queries, k, filter, resources):
    shape, rows = index
    return scan(rows[: shape["graph_degree"] * params["itopk_size"]], queries, k, filter, resources)


brute_force = SimpleNamespace(build=lambda rows, metric: rows, search=scan)
cagra = SimpleNamespace(IndexParams=dict, SearchParams=dict, build=lambda *both: both, search=walk)
filters = SimpleNamespace(from_bitset=np.asarray)
