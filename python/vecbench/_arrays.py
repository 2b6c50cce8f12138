"""NumPy arrays as the library's structs and back, with no copy where the layout allows."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._library import DTYPES, Error, library, vb_matrix, vb_neighbors, vb_ranges


class Neighbors(NamedTuple):
    """For each query, ids, nearest first and padded with -1, and their distances if known."""

    ids: NDArray[np.int64]
    distances: NDArray[np.float64] | None


class Ranges(NamedTuple):
    """Query i has the ids and distances from starts[i] up to starts[i + 1], nearest first."""

    starts: NDArray[np.int64]
    ids: NDArray[np.int64]
    distances: NDArray[np.float64]


# Looking a type up here takes a fraction of the time that asking for its name does.
_CODES = {np.dtype(name): code for code, name in enumerate(DTYPES)}
_CODES |= {dtype.newbyteorder(): code for dtype, code in _CODES.items()}


def _as_rows(values: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    if array.dtype not in _CODES:
        raise Error(f"{name}: holds {array.dtype}, expected integers or floats of 1 to 8 bytes")
    if array.ndim not in (1, 2):
        raise Error(f"{name}: has shape {array.shape}, expected (rows, dim)")
    return array if array.ndim == 2 else array[None]


def _address(array: NDArray[Any]) -> int:
    """The buffer protocol is the quicker way, for the arrays that it serves."""
    if array.flags.carray and array.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


def to_matrix(values: ArrayLike, name: str) -> vb_matrix:
    array = _as_rows(values, name)
    rows, dim = array.shape
    in_order = array.strides[1] == array.itemsize and array.strides[0] >= dim * array.itemsize
    if not (in_order and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, dtype=array.dtype.name, order="C")
    stride = max(array.strides[0], dim * array.itemsize)
    matrix = vb_matrix(_address(array), rows, dim, stride, _CODES[array.dtype], name.encode())
    matrix.owner = array
    return matrix


def to_neighbors(ids: ArrayLike, distances: ArrayLike | None, name: str) -> vb_neighbors:
    given = np.asarray(ids)
    if given.ndim != 2:  # one query's list, or one id for each query: there is no telling
        raise Error(f"{name}: has shape {given.shape}, expected (queries, k)")
    if _as_rows(given, name).dtype.kind == "f":
        raise Error(f"{name}: holds {given.dtype}, not ids")
    wide = given.astype(np.int64, "C", copy=not given.flags.aligned)
    if given.dtype.kind == "u" and given.itemsize == 4:  # unsigned ids are padded with all bits set
        wide[wide == 2**32 - 1] = -1
    neighbors = vb_neighbors(*wide.shape, _address(wide))
    neighbors.owners = [wide]
    if distances is not None:
        reals = np.require(distances, np.float64, ["C", "A"])
        if reals.shape != wide.shape:
            raise Error(f"{name}: the distances have shape {reals.shape}, the ids {wide.shape}")
        neighbors.distances = _address(reals)
        neighbors.owners.append(reals)
    return neighbors


class _Owner:
    """Releases the library's memory when the last array over it is gone."""

    def __init__(self, release: str, struct: ctypes.Structure) -> None:
        self.release, self.struct = getattr(library(), release), ctypes.byref(struct)

    def __del__(self) -> None:
        self.release(self.struct)


class _View:
    def __init__(self, owner: _Owner, **interface: object) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, **interface}


def from_matrix(matrix: vb_matrix, read_only: bool) -> NDArray[Any]:
    dtype = np.dtype(DTYPES[matrix.dtype])
    view = _View(
        _Owner("vb_matrix_free", matrix),
        data=(matrix.data, read_only),
        shape=(matrix.rows, matrix.dim),
        strides=(matrix.stride, dtype.itemsize),
        typestr=dtype.str,
    )
    return np.asarray(view)


def _array(owner: _Owner, address: int, shape: tuple[int, ...], typestr: str) -> NDArray[Any]:
    return np.asarray(_View(owner, data=(address, False), shape=shape, typestr=typestr))


def from_neighbors(neighbors: vb_neighbors) -> Neighbors:
    owner, shape = _Owner("vb_neighbors_free", neighbors), (neighbors.rows, neighbors.k)
    distances = _array(owner, neighbors.distances, shape, "<f8") if neighbors.distances else None
    return Neighbors(_array(owner, neighbors.ids, shape, "<i8"), distances)


def from_ranges(ranges: vb_ranges) -> Ranges:
    owner = _Owner("vb_ranges_free", ranges)
    starts = _array(owner, ranges.starts, (ranges.rows + 1,), "<i8")
    shape = (int(starts[-1]),)
    ids = _array(owner, ranges.ids, shape, "<i8")
    return Ranges(starts, ids, _array(owner, ranges.distances, shape, "<f8"))
