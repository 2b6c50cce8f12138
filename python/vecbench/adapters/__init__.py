"""Classes for the `python` engine. Each module needs only NumPy and its own library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
Ids = NDArray[Any]

ADAPTERS = {
    "faiss": "vecbench.adapters.faiss:Faiss",
    "usearch": "vecbench.adapters.usearch:USearch",
    "scann": "vecbench.adapters.scann:Scann",
    "rabitqlib": "vecbench.adapters.rabitqlib:SymphonyQG",
}


def pick_metric(metric: str, names: dict[str, Any]) -> Any:
    if metric not in names:
        raise NotImplementedError(f"this library has no {metric} metric")
    return names[metric]


def unit_rows(rows: Rows) -> Rows:
    """A copy whose inner products rank as cosine does. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    units: Rows = rows / np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]
    return units


def instruction_set(description: str) -> str:
    """vecbench's name for the widest instructions that a library's own words mention."""
    names = {
        "avx512": ("avx512", "skylake", "ice", "genoa", "sapphire", "turin"),
        "avx2": ("avx2", "haswell", "alder", "sierra"),
        "sve": ("sve",),
        "neon": ("neon",),
    }
    for name, words in names.items():
        if any(word in description.lower() for word in words):
            return name
    return "scalar"
