"""PyPI's usearch."""

from typing import Any

import numpy as np
import usearch
from usearch.index import Index

from vecbench.adapters import Ids, Rows, instruction_set, pick_metric

METRICS = {"euclidean": "l2sq", "ip": "ip", "angular": "cos"}
TYPE_NAMES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i8": "int8"}


class USearch:
    changes_input = False

    def __init__(
        self,
        metric: str,
        dim: int,
        connectivity: int = 16,
        expansion_add: int = 128,
        storage: str = "f32",
        build_threads: int = 1,
        engine_threads: int = 1,
    ) -> None:
        self.index: Any = Index(
            ndim=dim,
            metric=pick_metric(metric, METRICS),
            dtype=storage,
            connectivity=connectivity,
            expansion_add=expansion_add,
        )
        self.storage = storage
        self.build_threads, self.engine_threads = build_threads, engine_threads

    def fit(self, rows: Rows) -> None:
        self.index.add(np.arange(len(rows)), rows, threads=self.build_threads)

    def set_query_arguments(self, expansion_search: int = 64) -> None:
        self.index.expansion_search = expansion_search

    def query(self, vector: Rows, k: int) -> Ids:
        ids: Ids = self.index.search(vector, k, threads=1).keys
        return ids

    def batch_query(self, queries: Rows, k: int) -> Ids:
        matches = self.index.search(queries, k, threads=self.engine_threads)
        ids: Ids = matches.keys.view(np.int64)
        ids[np.arange(k) >= matches.counts[:, None]] = -1
        return ids

    def describe(self) -> dict[str, Any]:
        return {
            "bytes": self.index.serialized_length,
            "scanned": TYPE_NAMES.get(self.storage, self.storage),
            "version": f"usearch {usearch.__version__}",
            "instructions": instruction_set(self.index.hardware_acceleration),
        }
