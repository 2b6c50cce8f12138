"""PyPI's scann: a partitioning tree, 4-bit codes, and exact re-scoring of the best."""

import contextlib
import math
import os
import subprocess
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import scann

from vecbench.adapters import Ids, Rows, pick_metric, unit_rows

METRICS = {"euclidean": "squared_l2", "ip": "dot_product", "angular": "dot_product"}


@contextlib.contextmanager
def without_progress_log() -> Iterator[None]:
    """ScaNN has no setting for its log. Another process sifts it, so a fatal message survives."""
    command = ["grep", "-aEv", r"^(I[0-9]{4} |WARNING: All log messages before)"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2) as sieve:
        assert sieve.stdin
        stderr = os.dup(2)
        os.dup2(sieve.stdin.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


class Scann:
    changes_input = False

    def __init__(
        self,
        metric: str,
        leaves: int = 0,
        dims_per_block: int = 2,
        threshold: float | None = None,
        build_threads: int = 1,
        engine_threads: int = 1,
    ) -> None:
        self.distance = pick_metric(metric, METRICS)
        self.normalize = metric == "angular"
        self.leaves, self.dims_per_block = leaves, dims_per_block
        # Anisotropic quantisation's usual threshold suits rows of length 1 only.
        self.threshold = threshold or (0.2 if self.normalize else math.nan)
        self.build_threads, self.engine_threads = build_threads, engine_threads
        self.set_query_arguments()

    def fit(self, rows: Rows) -> None:
        rows = unit_rows(rows) if self.normalize else rows
        self.leaves = self.leaves or math.isqrt(len(rows))
        builder = scann.scann_ops_pybind.builder(rows, 10, self.distance)
        builder.set_n_training_threads(self.build_threads)
        builder.tree(
            self.leaves,
            1,
            training_sample_size=min(len(rows), max(100_000, 100 * self.leaves)),
            spherical=self.normalize,
        )
        builder.score_ah(self.dims_per_block, anisotropic_quantization_threshold=self.threshold)
        with without_progress_log():
            self.searcher = builder.reorder(100).build()
        self.searcher.set_num_threads(self.engine_threads)

    def set_query_arguments(self, leaves_to_search: int = 32, reorder: int = 0) -> None:
        self.leaves_to_search, self.reorder = leaves_to_search, reorder

    def query(self, vector: Rows, k: int) -> Ids:
        ids: Ids = self.searcher.search(
            vector, k, max(self.reorder or 10 * k, k), self.leaves_to_search
        )[0]
        return ids

    def batch_query(self, queries: Rows, k: int) -> Ids:
        searcher, parallel = self.searcher, self.engine_threads > 1
        search = searcher.search_batched_parallel if parallel else searcher.search_batched
        ids, distances = search(queries, k, max(self.reorder or 10 * k, k), self.leaves_to_search)
        return np.where(np.isnan(distances), -1, ids.astype(np.int64))  # it pads with id 0

    def describe(self) -> dict[str, Any]:
        return {
            "scanned": "codes",
            "version": f"scann {version('scann')}",
            "effort_max": self.leaves,
        }
