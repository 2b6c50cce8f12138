"""Loads libvecbench, and mirrors the structs and functions of its public headers."""

import ctypes
import functools
import os
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

# In the order of their enums.
DTYPES = (
    *("float32", "float16", "float64"),
    *("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
)
METRICS = ("l2", "ip", "cosine", "l1", "hamming")
ROLES = ("base", "queries", "any")
ELEMENTS = ("float32", "float16", "bfloat16", "float64", "int8", "int16", "int32", "int64", "bool")
MAX_RANK, MAX_OPERANDS, MAX_ATTRIBUTES = 8, 16, 16


class Error(ValueError):
    """Bad data, a bad argument or a file that cannot be used. The text names place and cause."""


class vb_error(ctypes.Structure):
    _fields_ = [("kind", c_int), ("message", ctypes.c_char * 2048)]


class vb_matrix(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("rows", c_uint64),
        ("dim", c_size_t),
        ("stride", c_size_t),
        ("dtype", c_int),
        ("name", c_char_p),
        ("mapping", c_void_p),
        ("mapping_size", c_size_t),
    ]


class vb_neighbors(ctypes.Structure):
    _fields_ = [("rows", c_uint64), ("k", c_size_t), ("ids", c_void_p), ("distances", c_void_p)]


class vb_truth_spec(ctypes.Structure):
    _fields_ = [("metric", c_int), ("k", c_size_t), ("threads", c_uint), ("filter", c_void_p)]


class vb_base_file(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("rows", c_uint64),
        ("memory", c_uint64),
        ("visit", c_void_p),
        ("context", c_void_p),
    ]


class vb_ranges(ctypes.Structure):
    _fields_ = [
        ("rows", c_uint64),
        ("starts", c_void_p),
        ("ids", c_void_p),
        ("distances", c_void_p),
    ]


class vb_recall_spec(ctypes.Structure):
    _fields_ = [
        ("k", c_size_t),
        ("answer_k", c_size_t),
        ("base", POINTER(vb_matrix)),
        ("queries", POINTER(vb_matrix)),
        ("metric", c_int),
        ("arithmetic", c_int),
        ("filter", c_void_p),
        ("per_query", c_void_p),
    ]


class vb_recall(ctypes.Structure):
    _fields_ = [
        ("recall", c_double),
        ("recall_by_id", c_double),
        ("queries", c_uint64),
        ("empty_queries", c_uint64),
        ("misses", c_uint64),
        ("rounding_misses", c_uint64),
        ("repeated_ids", c_uint64),
        ("invalid_ids", c_uint64),
        ("filtered_ids", c_uint64),
    ]


class vb_audit_spec(ctypes.Structure):
    _fields_ = [
        ("metric", c_int),
        ("k", c_size_t),
        ("sample", c_uint64),
        ("seed", c_uint64),
        ("threads", c_uint),
        ("filter", c_void_p),
        ("strict", c_bool),
    ]


class vb_audit(ctypes.Structure):
    _fields_ = [
        ("passed", c_bool),
        ("k", c_size_t),
        ("checked", c_uint64),
        ("identical", c_uint64),
        ("tied", c_uint64),
        ("near_tied", c_uint64),
        ("wrong", c_uint64),
        ("wrong_distances", c_uint64),
        ("recall", c_double),
        ("cause", ctypes.c_char * 32),
        ("explanation", ctypes.c_char * 512),
        ("first_error", ctypes.c_char * 512),
        ("note", ctypes.c_char * 512),
    ]


class vb_tensor(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_int),
        ("shape", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * MAX_RANK),
    ]


class vb_attribute(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("value", c_double)]


class vb_operator_call(ctypes.Structure):
    _fields_ = [
        ("op", c_char_p),
        ("tensors", vb_tensor * MAX_OPERANDS),
        ("attributes", vb_attribute * MAX_ATTRIBUTES),
        ("threads", c_uint),
    ]


class vb_operator_case(ctypes.Structure):
    _fields_ = [("call", vb_operator_call), ("answers", vb_tensor * MAX_OPERANDS)]


_MATRIX, _NEIGHBORS = POINTER(vb_matrix), POINTER(vb_neighbors)
_FILE, _SPEC, _RANGES = POINTER(vb_base_file), POINTER(vb_truth_spec), POINTER(vb_ranges)

# Each returns false on failure, and takes a vb_error after these arguments.
_ARGUMENTS: dict[str, list[type]] = {
    "vb_matrix_load": [_MATRIX, c_char_p, c_int, c_uint64],
    "vb_matrix_map": [_MATRIX, c_char_p, c_int, c_uint64],
    "vb_matrix_save": [_MATRIX, c_char_p],
    "vb_neighbors_load_for": [_NEIGHBORS, c_char_p, c_char_p],
    "vb_neighbors_save_for": [_NEIGHBORS, c_int, c_char_p, c_char_p],
    "vb_truth": [_MATRIX, _MATRIX, _SPEC, _NEIGHBORS],
    "vb_truth_of_file": [_FILE, _MATRIX, _SPEC, _NEIGHBORS],
    "vb_range_truth": [_MATRIX, _MATRIX, _SPEC, c_double, _RANGES],
    "vb_range_truth_of_file": [_FILE, _MATRIX, _SPEC, c_double, _RANGES],
    "vb_recall": [_NEIGHBORS, _NEIGHBORS, POINTER(vb_recall_spec), POINTER(vb_recall)],
    "vb_audit": [_NEIGHBORS, _MATRIX, _MATRIX, POINTER(vb_audit_spec), POINTER(vb_audit)],
    "vb_operator_cases_save": [c_char_p, POINTER(vb_operator_case), c_size_t],
    "vb_results_load": [POINTER(c_void_p), c_char_p],
}


@functools.cache
def library() -> ctypes.CDLL:
    """The one that VECBENCH_LIBRARY names, else the one that pip bundled, else the checkout's."""
    here = Path(__file__).resolve().parent
    named = os.environ.get("VECBENCH_LIBRARY")
    places = [here / "libvecbench.so", here.parent.parent / "build/lib/libvecbench.so"]
    path = named or next((str(place) for place in places if place.exists()), None)
    if not path:
        raise ImportError("libvecbench.so is missing: run 'pip install .' or scripts/build")
    return ctypes.CDLL(path)


@functools.cache
def _function(name: str) -> Any:
    function = library()[name]
    function.argtypes = [*_ARGUMENTS[name], POINTER(vb_error)]
    function.restype = c_bool
    return function


def call(name: str, *arguments: object) -> None:
    """Calls a function that can fail, and raises Error if it does."""
    error = vb_error()
    if not _function(name)(*arguments, error):
        raise Error(error.message.decode(errors="replace"))
