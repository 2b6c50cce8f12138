"""Vector files through NumPy and h5py alone, to check vecbench's own reader and writer against."""

import gzip
import io
from pathlib import Path

import h5py
import numpy as np

VECS = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1", ".cvecs": "i1"}
BINS = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1", ".ibin": "<i4", ".f16bin": "<f2"}
BINS |= {".hbin": "<f2", ".u64bin": "<u8", ".bin": "<i4"}
IDX = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def _suffix(path):
    return Path(str(path).lower().removesuffix(".gz")).suffix


def encode(array, suffix):
    array = np.asarray(array)
    if suffix in VECS:
        dims = np.full((len(array), 1), array.shape[1], "<i4")
        values = np.ascontiguousarray(array, VECS[suffix])
        return np.hstack([dims.view("u1"), values.view("u1")]).tobytes()
    if suffix in BINS:
        return np.array(array.shape, "<u4").tobytes() + array.astype(BINS[suffix]).tobytes()
    if suffix == ".npy":
        np.save(stream := io.BytesIO(), array)
        return stream.getvalue()
    big = array.dtype.newbyteorder(">")
    code = next(code for code, dtype in IDX.items() if np.dtype(dtype) == big)
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(big).tobytes()


def save(path, array, dataset="train"):
    """Writes in the format of the path's suffix, and returns the path."""
    if _suffix(path) in (".hdf5", ".h5"):
        with h5py.File(path, "a") as file:
            file[dataset] = array
    else:
        data = encode(array, _suffix(path))
        path.write_bytes(gzip.compress(data, 1) if path.suffix.lower() == ".gz" else data)
    return path


def load(path, dataset="train"):
    suffix = _suffix(path)
    if suffix in (".hdf5", ".h5"):
        with h5py.File(path) as file:
            return file[dataset][()]
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if suffix in VECS:
        dim = int.from_bytes(data[:4], "little")
        records = np.frombuffer(data, [("dim", "<i4"), ("values", VECS[suffix], (dim,))])
        assert (records["dim"] == dim).all()
        return records["values"]
    if suffix in BINS:
        rows, dim = np.frombuffer(data, "<u4", 2).tolist()
        return np.frombuffer(data, BINS[suffix], rows * dim, 8).reshape(rows, dim)
    if suffix == ".npy":
        return np.load(io.BytesIO(data))
    shape = np.frombuffer(data, ">u4", data[3], 4)
    return np.frombuffer(data, IDX[data[2]], offset=4 + 4 * data[3]).reshape(shape[0], -1)


def load_distances(path):
    """The second half of a big-ann truth file."""
    ids = load(path)
    return np.fromfile(path, "<f4", offset=8 + ids.nbytes).reshape(ids.shape)


def save_spmat(path, rows, columns=12):
    tags = [tag for row in rows for tag in row]
    starts = np.cumsum([0, *map(len, rows)])
    header = np.array([len(rows), columns, len(tags), *starts], "<i8")
    path.write_bytes(header.tobytes() + np.array(tags, "<i4").tobytes() + bytes(4 * len(tags)))


def load_ranges(path):
    """Each query's ids and distances, from a big-ann range truth file."""
    words = np.fromfile(path, "<i4")
    queries, total = words[:2]
    assert len(words) == 2 + queries + 2 * total
    counts, ids, distances = np.split(words[2:], [queries, queries + total])
    cuts = np.cumsum(counts)[:-1]
    return np.split(ids, cuts), np.split(distances.view("<f4"), cuts)


def nearest(base, queries, k, metric="l2"):
    """Ids and distances by brute force in float64, with ties to the lowest id."""
    base, queries = np.asarray(base, np.float64), np.asarray(queries, np.float64)
    if metric == "ip":
        keys = -(queries @ base.T)
    else:
        power = {"l1": 1, "l2": 2}[metric]
        keys = np.array([(abs(base - query) ** power).sum(1) for query in queries])
    ids = np.argsort(keys, axis=1, kind="stable")[:, :k]
    return ids, np.take_along_axis(keys, ids, 1) * (-1 if metric == "ip" else 1)
