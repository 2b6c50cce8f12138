"""Vector files, exact nearest neighbours and recall, on NumPy arrays. See docs/python.md."""

import ctypes
import dataclasses
import json
import operator
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library as c
from ._arrays import (
    Neighbors,
    Ranges,
    from_matrix,
    from_neighbors,
    from_ranges,
    to_matrix,
    to_neighbors,
)
from ._library import Error
from ._operators import OperatorCase, save_cases

__all__ = [
    "Audit",
    "Error",
    "Neighbors",
    "OperatorCase",
    "Ranges",
    "audit",
    "load_results",
    "range_truth",
    "read",
    "read_truth",
    "recall",
    "truth",
    "write",
    "write_operator_cases",
    "write_truth",
]

_Path = str | os.PathLike[str]
_PATHS = (str, os.PathLike)
_MAX_THREADS = 4096


def _encode(path: _Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"{path!r}: a name cannot hold a null byte")
    return encoded


def _count(name: str, value: int | None, most: int = 2**63) -> int:
    """ctypes would wrap a number that is out of range. None becomes 0, the library's default."""
    if value is not None and not 1 <= operator.index(value) <= most:
        raise Error(f"{name} is {value}, expected 1 to {most}")
    return value or 0


def _metric(name: str) -> int:
    if str(name).lower() not in c.METRICS:
        raise Error(f"unknown metric {name!r} (one of: {', '.join(c.METRICS)})")
    return c.METRICS.index(name.lower())


def _vectors(source: ArrayLike | _Path, role: str) -> c.vb_matrix:
    if not isinstance(source, _PATHS):
        return to_matrix(source, role)
    return to_matrix(_read(source, role, None, mmap=True), os.fspath(source))


def _path_of(source: object) -> _Path | None:
    return source if isinstance(source, _PATHS) else None


def _ids(source: ArrayLike | Neighbors | _Path, name: str, base: object) -> c.vb_neighbors:
    if isinstance(source, _PATHS):
        source = read_truth(source, base=_path_of(base))
    return to_neighbors(source.ids if isinstance(source, Neighbors) else source, None, name)


def _set_filter(spec: ctypes.Structure, filter: ArrayLike | None, rows: int) -> None:
    if filter is None:
        return
    mask = np.asarray(filter)
    if mask.dtype != np.bool_ or mask.shape != (rows,):
        raise Error(f"filter: expected {rows} booleans, got {mask.shape} of {mask.dtype}")
    spec.owner = np.packbits(mask, bitorder="little")
    spec.filter = spec.owner.ctypes.data


def _read(path: _Path, role: str, rows: int | None, mmap: bool) -> NDArray[Any]:
    matrix = c.vb_matrix()
    function = "vb_matrix_map" if mmap else "vb_matrix_load"
    c.call(function, matrix, _encode(path), c.ROLES.index(role), _count("rows", rows))
    return from_matrix(matrix, read_only=mmap)


def read(path: _Path, rows: int | None = None, *, mmap: bool = False) -> NDArray[Any]:
    """A file's vectors, or at most its first `rows`, in the file's own element type.

    With `mmap` the array is read-only, maps the file if it can, and is not checked for NaN.
    """
    return _read(path, "any", rows, mmap)


def write(path: _Path, vectors: ArrayLike) -> None:
    """Saves in the format that the suffix names. The file appears whole or not at all."""
    c.call("vb_matrix_save", to_matrix(vectors, "vectors"), _encode(path))


def read_truth(path: _Path, *, base: _Path | None = None) -> Neighbors:
    """A truth file's ids, and its distances if it has them.

    A Parquet truth's `id` values become rows of `base`, or else of the base in its folder.
    """
    neighbors = c.vb_neighbors()
    c.call("vb_neighbors_load_for", neighbors, _encode(path), _encode(base) if base else None)
    return from_neighbors(neighbors)


def write_truth(
    path: _Path, neighbors: Neighbors, metric: str, *, base: _Path | None = None
) -> None:
    """Saves the ids, and the distances too in .bin, .ibin and .hdf5. `base` is as in read_truth."""
    names = _encode(path), _encode(base) if base else None
    c.call("vb_neighbors_save_for", to_neighbors(*neighbors, "truth"), _metric(metric), *names)


def _search(
    function: str,
    base: ArrayLike | _Path,
    queries: ArrayLike | _Path,
    spec: c.vb_truth_spec,
    filter: ArrayLike | None,
    memory: int | None,
    *rest: object,
) -> None:
    """Streams a file, unless a filter must be checked against its rows."""
    asked = _vectors(queries, "queries")
    if isinstance(base, _PATHS) and filter is None:
        file = c.vb_base_file(_encode(base), 0, _count("memory", memory))
        c.call(function + "_of_file", file, asked, spec, *rest)
        return
    if memory is not None:
        raise Error("memory limits the search of a base given as a path, with no filter")
    rows = _vectors(base, "base")
    _set_filter(spec, filter, rows.rows)
    c.call(function, rows, asked, spec, *rest)


def truth(
    base: ArrayLike | _Path,
    queries: ArrayLike | _Path,
    k: int,
    metric: str = "l2",
    *,
    threads: int | None = None,
    filter: ArrayLike | None = None,
    memory: int | None = None,
) -> Neighbors:
    """Each query's exact `k` nearest rows, by float64 distance, with ties to the lowest id.

    `filter` has a boolean for each base row: only rows where it is true are found. A base file of
    any size is read once, within `memory` bytes.
    """
    spec = c.vb_truth_spec(
        _metric(metric), _count("k", k), _count("threads", threads, _MAX_THREADS)
    )
    neighbors = c.vb_neighbors()
    _search("vb_truth", base, queries, spec, filter, memory, neighbors)
    return from_neighbors(neighbors)


def range_truth(
    base: ArrayLike | _Path,
    queries: ArrayLike | _Path,
    radius: float,
    metric: str = "l2",
    *,
    threads: int | None = None,
    filter: ArrayLike | None = None,
    memory: int | None = None,
) -> Ranges:
    """As `truth`, but every row at a distance below `radius`, or with an inner product above it."""
    spec = c.vb_truth_spec(_metric(metric), 0, _count("threads", threads, _MAX_THREADS))
    ranges = c.vb_ranges()
    _search("vb_range_truth", base, queries, spec, filter, memory, float(radius), ranges)
    return from_ranges(ranges)


def recall(
    answers: ArrayLike | Neighbors | _Path,
    truth: ArrayLike | Neighbors | _Path,
    k: int | None = None,
    *,
    base: ArrayLike | _Path | None = None,
    queries: ArrayLike | _Path | None = None,
    metric: str | None = None,
) -> float:
    """The mean share of each query's `k` true neighbours that its first `k` answers hold.

    `k` defaults to the answers' width. Given `base`, `queries` and `metric`, an answer as near as
    the k-th true neighbour counts too.
    """
    found = _ids(answers, "answers", base)
    spec = c.vb_recall_spec(_count("k", k) or found.k)
    if base is not None and queries is not None and metric is not None:
        spec.base = ctypes.pointer(_vectors(base, "base"))
        spec.queries = ctypes.pointer(_vectors(queries, "queries"))
        spec.metric = _metric(metric)
    elif base is not None or queries is not None or metric is not None:
        raise Error("base, queries and metric go together: give all three or none")
    result = c.vb_recall()
    c.call("vb_recall", found, _ids(truth, "truth", base), spec, result)
    return float(result.recall)


@dataclasses.dataclass(frozen=True)
class Audit:
    """What `audit` found, as docs/audit.md describes it. It is true if the truth passed."""

    passed: bool
    k: int
    checked: int
    identical: int
    tied: int
    near_tied: int
    wrong: int
    wrong_distances: int
    recall: float
    cause: str | None
    explanation: str | None
    first_error: str | None
    note: str | None

    def __bool__(self) -> bool:
        return self.passed


def audit(
    truth: ArrayLike | Neighbors | _Path,
    base: ArrayLike | _Path,
    queries: ArrayLike | _Path,
    metric: str,
    *,
    k: int | None = None,
    sample: int | None = None,
    seed: int = 1,
    strict: bool = False,
    threads: int | None = None,
    filter: ArrayLike | None = None,
) -> Audit:
    """Checks a truth by exact search, for every query or for `sample` of them."""
    if isinstance(truth, _PATHS):
        truth = read_truth(truth, base=_path_of(base))
    ids, distances = truth if isinstance(truth, Neighbors) else (truth, None)
    rows = _vectors(base, "base")
    spec = c.vb_audit_spec(_metric(metric), _count("k", k), _count("sample", sample), seed)
    spec.threads, spec.strict = _count("threads", threads, _MAX_THREADS), strict
    _set_filter(spec, filter, rows.rows)
    found = c.vb_audit()
    claimed = to_neighbors(ids, distances, "truth")
    c.call("vb_audit", claimed, rows, _vectors(queries, "queries"), spec, found)
    values = (getattr(found, field.name) for field in dataclasses.fields(Audit))
    fields: list[Any] = [(v.decode() or None) if isinstance(v, bytes) else v for v in values]
    return Audit(*fields)


def load_results(path: _Path) -> list[dict[str, Any]]:
    """The case records of a results file, or of a run's folder, as reports see them."""
    text = ctypes.c_void_p()
    c.call("vb_results_load", text, _encode(path))
    try:
        cases: list[dict[str, Any]] = json.loads(ctypes.string_at(text))
    finally:
        c.library().vb_results_free(text)
    return cases


def write_operator_cases(path: _Path, cases: Iterable[OperatorCase]) -> None:
    """Checks the cases, and saves them as a GGUF file for `ops test` and infiniop-test."""
    save_cases(_encode(path), list(cases))
