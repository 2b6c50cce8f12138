"""PyPI's rabitqlib: its SymphonyQG graph."""

from importlib.metadata import version
from typing import Any

from rabitqlib import SymqgIndex

from vecbench.adapters import Ids, Rows, pick_metric

METRICS = {"euclidean": "l2", "ip": "ip", "angular": "cosine"}


class SymphonyQG:
    changes_input = False

    def __init__(
        self,
        metric: str,
        dim: int,
        max_degree: int = 32,
        ef_construction: int = 200,
        nbits: int = 32,
        seed: int = 1,
        build_threads: int = 1,
        engine_threads: int = 1,
    ) -> None:
        self.index = SymqgIndex(
            dim,
            nbits=nbits,
            max_degree=max_degree,
            ef_construction=ef_construction,
            metric=pick_metric(metric, METRICS),
            seed=seed % 2**32,
        )
        self.build_threads, self.engine_threads = build_threads, engine_threads
        self.set_query_arguments()

    def fit(self, rows: Rows) -> None:
        self.index.add(rows, num_threads=self.build_threads)

    def set_query_arguments(self, ef_search: int = 64) -> None:
        self.ef_search = ef_search

    def query(self, vector: Rows, k: int) -> Ids:
        ids: Ids = self.index.search(vector[None], k, self.ef_search, num_threads=1)[0]
        return ids

    def batch_query(self, queries: Rows, k: int) -> Ids:
        ids: Ids = self.index.search(queries, k, self.ef_search, num_threads=self.engine_threads)[0]
        return ids

    def describe(self) -> dict[str, Any]:
        return {"scanned": "codes", "version": f"rabitqlib {version('rabitqlib')}"}
