"""Fits a class with ann-benchmarks' interface to the calls of src/engines/python.c."""

import ctypes
import importlib
import importlib.util
import inspect
import json
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vecbench.adapters import ADAPTERS, Rows

METRICS = {"l2": "euclidean", "cosine": "angular", "ip": "ip", "l1": "manhattan"}

# The fields of struct vb_index_facts, in the order that python.c reads them.
FACTS: dict[str, Any] = {
    "exact": bool,
    "bytes": int,
    "scanned": str | None,
    "version": str | None,
    "instructions": str | None,
    "effort": str | None,
    "effort_max": int,
    "backend": str | None,
    "device": str | None,
}


class UsageError(Exception):
    vecbench_kind = 2  # enum vb_error_kind


def _import_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"vecbench_user_{path.stem}", path)
    if not path.is_file() or not spec or not spec.loader:
        raise UsageError(f"{path}: no such file")
    sys.path.append(str(path.resolve().parent))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _find_class(name: str) -> Any:
    source, _, attribute = ADAPTERS.get(name.lower(), name).rpartition(":")
    if not source:
        raise UsageError(
            f"unknown class '{name}' (one of: {', '.join(ADAPTERS)}, MODULE:CLASS, FILE.py:CLASS)"
        )
    is_file = source.endswith(".py")
    module = _import_file(Path(source)) if is_file else importlib.import_module(source)
    found = getattr(module, attribute, None)
    if found is None:
        raise UsageError(f"{source} has no class '{attribute}'")
    for method in ("fit", "query"):
        if not hasattr(found, method):
            raise UsageError(f"{name} has no method '{method}'")
    return found


def _typed(text: str) -> Any:
    """JSON where the text is JSON, and otherwise the text."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def _named_parameters(function: Callable[..., Any] | None) -> list[str]:
    parameters = inspect.signature(function).parameters.values() if function else ()
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [p.name for p in parameters if p.kind in named and p.name != "self"]


def _call(function: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Tells settings that do not fit a function from a TypeError inside it."""
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "nothing"
        raise UsageError(f"{name}: {error} (it takes: {takes})") from None
    return function(*arguments, **keywords)


class Engine:
    def __init__(
        self,
        name: str,
        settings: str,
        metric: str,
        dim: int,
        build_threads: int,
        engine_threads: int,
        seed: int,
    ) -> None:
        kind = _find_class(name)
        wanted = _named_parameters(kind)
        tunable = _named_parameters(getattr(kind, "set_query_arguments", None))
        self.query_names = [parameter for parameter in tunable if parameter not in wanted]
        offered = {
            "metric": METRICS[metric],
            "dim": dim,
            "dimension": dim,
            "build_threads": build_threads,
            "engine_threads": engine_threads,
            "seed": seed,
        }
        keywords = {key: value for key, value in offered.items() if key in wanted}
        self.algorithm = _call(kind, name, **keywords | self._settings(settings, for_queries=False))
        self.effort = tunable[0] if tunable else None
        self.dim = dim
        self.facts: list[tuple[Any, ...]] = []  # all are kept, since C borrows their strings
        self.batch_lock = threading.Lock()

    def _settings(self, settings: str, for_queries: bool) -> dict[str, Any]:
        return {
            name: _typed(value)
            for name, (value, search_time) in json.loads(settings).items()
            if (search_time or name in self.query_names) == for_queries
        }

    def _rows(self, address: int, count: int) -> Rows:
        """Many classes normalise their input in place, which must not reach the scoring."""
        memory = (ctypes.c_float * (count * self.dim)).from_address(address)
        rows: Rows = np.frombuffer(memoryview(memory), np.float32).reshape(count, self.dim)
        return rows.copy() if getattr(self.algorithm, "changes_input", True) else rows

    def build(self, address: int, count: int) -> None:
        self.algorithm.fit(self._rows(address, count))

    def insert(self, address: int, count: int) -> None:
        self.algorithm.insert(self._rows(address, count))

    def remove(self, address: int, count: int) -> None:
        self.algorithm.remove((ctypes.c_int64 * count).from_address(address)[:])

    def reopen(self) -> None:
        self.algorithm.reopen()

    def tune(self, query_args: str | None, settings: str) -> None:
        self.describe()  # here its faults can be reported
        arguments = _typed(f"[{(query_args or '').strip()}]")
        if isinstance(arguments, str):
            arguments = [_typed(word.strip()) for word in (query_args or "").split(",")]
        keywords = self._settings(settings, for_queries=True)
        method = getattr(self.algorithm, "set_query_arguments", lambda: None)
        try:
            _call(method, "set_query_arguments", *arguments, **keywords)
        except UsageError:
            if arguments or keywords:  # with none, the class keeps its own defaults
                raise

    def open_client(self) -> tuple[Any, Rows, int]:
        """The method to call, and the array that each query is copied into, with its address."""
        getattr(self.algorithm, "prepare_thread", lambda: None)()
        vector = np.zeros(self.dim, np.float32)
        return self.algorithm.query, vector, vector.ctypes.data

    def search_batch(self, address: int, count: int, k: int) -> Any:
        algorithm, queries = self.algorithm, self._rows(address, count)
        if not hasattr(algorithm, "batch_query"):
            return [algorithm.query(query, k) for query in queries]
        if not hasattr(algorithm, "get_batch_results"):
            return algorithm.batch_query(queries, k)
        with self.batch_lock:  # the object holds one batch's results at a time
            algorithm.batch_query(queries, k)
            return algorithm.get_batch_results()

    def describe(self) -> tuple[Any, ...]:
        if not self.facts or getattr(self.algorithm, "facts_change", False):
            told: dict[str, Any] = dict(exact=False, bytes=0, effort=self.effort, effort_max=0)
            told |= getattr(self.algorithm, "describe", dict)()
            for name, value in told.items():
                if name not in FACTS or not isinstance(value, FACTS[name]):
                    raise UsageError(f"describe() gave the unknown or mistyped {name}={value!r}")
            self.facts.append(tuple(told.get(name) for name in FACTS))
        return self.facts[-1]

    def close(self) -> None:
        getattr(self.algorithm, "done", lambda: None)()
