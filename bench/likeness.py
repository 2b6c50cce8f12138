"""Measures of how a set of unit vectors is shaped, and of how hard it is to search."""

import hnswlib
import numpy as np

K = 10
RECALLS = (0.95, 0.99)


def needed_ef(base, queries, truth):
    """The ef at which hnswlib (M=16, ef_construction=200) reaches each recall."""
    index = hnswlib.Index("ip", base.shape[1])
    index.init_index(len(base), M=16, ef_construction=200)
    index.add_items(base)
    efs, recalls = [], []
    for ef in np.unique(np.geomspace(K, 4000, 28).astype(int)):
        index.set_ef(ef)
        found = index.knn_query(queries, K)[0].astype(np.int64)
        efs.append(ef)
        recalls.append((found[:, :, None] == truth[:, None, :]).any(2).mean())
        if recalls[-1] >= max(RECALLS):
            break
    return np.interp(RECALLS, np.maximum.accumulate(recalls), efs)


def measure(base, queries):
    variances = np.linalg.eigvalsh(np.cov(base.T))[::-1]
    shares = np.cumsum(variances) / variances.sum()
    distances = np.sqrt(np.maximum(2 - 2 * queries @ base.T, 1e-12))
    order = np.argsort(distances, axis=1)[:, :100]
    nearest = np.take_along_axis(distances, order, 1)

    def intrinsic_dimension(k):  # Levina and Bickel's estimate, pooled over the queries
        return 1 / np.log(nearest[:, k - 1 : k] / nearest[:, : k - 1]).mean()

    contrast = distances.mean(1) / nearest[:, K - 1]
    efs = needed_ef(base, queries, order[:, :K])
    return {
        "length of the mean": np.linalg.norm(base.mean(0)),
        "axes for 25% of the variance": np.searchsorted(shares, 0.25) + 1,
        "axes for 50% of the variance": np.searchsorted(shares, 0.5) + 1,
        "axes for 90% of the variance": np.searchsorted(shares, 0.9) + 1,
        "intrinsic dimension, 20 neighbours": intrinsic_dimension(20),
        "intrinsic dimension, 100 neighbours": intrinsic_dimension(100),
        "cosine to the nearest": (1 - nearest[:, 0] ** 2 / 2).mean(),
        "relative contrast at 10": contrast.mean(),
        "  its spread over queries": contrast.std(),
        **{f"ef for recall {recall}": ef for recall, ef in zip(RECALLS, efs, strict=True)},
    }
