"""PyPI's faiss-cpu."""

from typing import Any

import faiss
import numpy as np

from vecbench.adapters import Ids, Rows, instruction_set, pick_metric, unit_rows

METRICS = {
    "euclidean": faiss.METRIC_L2,
    "ip": faiss.METRIC_INNER_PRODUCT,
    "angular": faiss.METRIC_INNER_PRODUCT,
    "manhattan": faiss.METRIC_L1,
}
DEFAULTS = {"nprobe": 1, "efSearch": 16, "k_factor_rf": 1}


class Faiss:
    changes_input = False

    def __init__(
        self,
        metric: str,
        dim: int,
        key: str = "Flat",
        build_threads: int = 1,
        engine_threads: int = 1,
        **parameters: float,
    ) -> None:
        self.index: Any = faiss.index_factory(dim, key, pick_metric(metric, METRICS))
        self.normalize = metric == "angular"
        self.build_threads, self.engine_threads = build_threads, engine_threads
        self.tuned: dict[str, float] = {}
        self._set(parameters)

    def _set(self, parameters: dict[str, float]) -> None:
        for name, value in parameters.items():
            faiss.ParameterSpace().set_index_parameter(self.index, name, value)

    def fit(self, rows: Rows) -> None:
        faiss.omp_set_num_threads(self.build_threads)
        rows = unit_rows(rows) if self.normalize else rows
        self.index.train(rows)
        if isinstance(self.index, faiss.IndexIDMap):
            self.index.add_with_ids(rows, np.arange(len(rows)))
        else:
            self.index.add(rows)

    def set_query_arguments(
        self,
        nprobe: int | None = None,
        efSearch: int | None = None,
        k_factor_rf: float | None = None,
    ) -> None:
        given = zip(DEFAULTS, (nprobe, efSearch, k_factor_rf), strict=True)
        self._set({name: DEFAULTS[name] for name in self.tuned})
        self.tuned = {name: value for name, value in given if value is not None}
        self._set(self.tuned)

    def prepare_thread(self) -> None:
        faiss.omp_set_num_threads(self.engine_threads)

    # A query's length does not change how inner products rank, so it is not normalised.
    def query(self, vector: Rows, k: int) -> Ids:
        ids: Ids = self.index.search(vector[None], k)[1]
        return ids

    def batch_query(self, queries: Rows, k: int) -> Ids:
        ids: Ids = self.index.search(queries, k)[1]
        return ids

    def _core(self) -> Any:
        index = self.index
        while inner := getattr(index, "base_index", None) or getattr(index, "index", None):
            index = faiss.downcast_index(inner)
        return index

    def describe(self) -> dict[str, Any]:
        core, sizes = self._core(), []

        def count(block: bytes) -> int:
            sizes.append(len(block))
            return len(block)

        writer = faiss.PyCallbackIOWriter(count)  # type: ignore[attr-defined]  # not in its stubs
        faiss.write_index(self.index, writer)
        simd = getattr(faiss, "SIMDConfig", None)
        is_ivf = isinstance(core, faiss.IndexIVF)
        return {
            "exact": isinstance(self.index, faiss.IndexFlat),
            "bytes": sum(sizes),
            "scanned": "float32" if "Flat" in type(core).__name__ else "codes",
            "version": f"faiss-cpu {faiss.__version__}",
            "instructions": instruction_set(
                simd.get_level_name() if simd else faiss.get_compile_options()
            ),
            "effort": "nprobe" if is_ivf else "efSearch" if hasattr(core, "hnsw") else None,
            "effort_max": core.nlist if is_ivf else 0,
        }
