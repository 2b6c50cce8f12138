"""Every format, read and written, against NumPy and h5py."""

import gzip
import json
import os
import threading
import zlib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import real_data, vecbench
from vectors import BINS, VECS, encode, load, load_distances, save

STREAMABLE = [*VECS, *(suffix for suffix in BINS if suffix != ".bin"), ".npy", ".idx"]
DTYPES = ["f2", "f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
GZIPS = ["isal", "zlib"]


def small_numbers(rows=700, dim=131, dtype="f4"):
    """They fit every type, and fill more than one block."""
    return np.random.default_rng(1).integers(0, 128, (rows, dim)).astype(dtype)


def read(source, tmp_path, *options, **keywords):
    vecbench("data", "convert", source, tmp_path / "read.npy", *options, **keywords)
    return np.load(tmp_path / "read.npy")


def info(path):
    return json.loads(vecbench("data", "info", path, "--json").stdout)


@pytest.mark.parametrize("suffix", [*STREAMABLE, *(s + ".gz" for s in STREAMABLE), ".hdf5"])
def test_reads_and_writes_as_numpy_does(tmp_path, suffix):
    array = small_numbers()
    theirs, ours = save(tmp_path / f"theirs{suffix}", array), tmp_path / f"ours{suffix}"
    got = read(theirs, tmp_path)
    assert_array_equal(got, array)
    assert got.dtype.name == load(theirs).dtype.name
    vecbench("data", "convert", save(tmp_path / "source.npy", array), ours)
    assert_array_equal(load(ours), array)
    if suffix in STREAMABLE:
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_and_hdf5_keep_every_type_in_any_order(tmp_path, dtype):
    array = small_numbers(dtype=dtype)
    swapped = array.astype(">" + dtype)
    for name, stored in [
        ("big.npy", swapped),
        ("fortran.npy", np.asfortranarray(array)),
        ("both.npy.gz", np.asfortranarray(swapped)),
        ("little.h5", array),
        ("big.h5", swapped),
    ]:
        assert_array_equal(read(save(tmp_path / name, stored), tmp_path), array, strict=True)
    vecbench("data", "convert", tmp_path / "big.npy", tmp_path / "ours.hdf5")
    assert_array_equal(load(tmp_path / "ours.hdf5"), array, strict=True)


@pytest.mark.parametrize("name", ["f.npy", "f.npy.gz", "c.fvecs.gz", "c.fbin", "c.hdf5"])
def test_rows_takes_a_prefix(tmp_path, name):
    array = np.asfortranarray(small_numbers())
    assert_array_equal(read(save(tmp_path / name, array), tmp_path, "--rows", 650), array[:650])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(tmp_path, version):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, small_numbers(), version)
    assert_array_equal(read(tmp_path / "a.npy", tmp_path), small_numbers())


def test_npy_header_from_python_2(tmp_path):
    header = b"{'shape': (2L, 3L), 'fortran_order': False, \"descr\": '<i2'}\n"
    values = np.arange(6, dtype="<i2")
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\1\0%c\0%s" % (len(header), header) + bytes(values))
    assert_array_equal(read(tmp_path / "a.npy", tmp_path), values.reshape(2, 3))


@pytest.mark.parametrize(
    "shape, rows_and_dim", [((), (1, 1)), ((5,), (1, 5)), ((4, 3, 2), (4, 6)), ((0, 3), (0, 3))]
)
def test_npy_shapes(tmp_path, shape, rows_and_dim):
    array = np.random.default_rng(1).random(shape)
    got = read(save(tmp_path / "a.npy", array), tmp_path)
    assert_array_equal(got, np.reshape(array, rows_and_dim), strict=True)


@pytest.mark.parametrize("name", ["a.npy", "a.hdf5"])
def test_booleans_are_bytes(tmp_path, name):
    array = small_numbers() > 60
    assert_array_equal(read(save(tmp_path / name, array), tmp_path), array.view("u1"), strict=True)


def test_names_as_people_have_them(tmp_path):
    array = small_numbers()
    (tmp_path / "base.1B.fbin.crop_nb_700").write_bytes(encode(array, ".fbin"))
    for path in [
        tmp_path / "base.1B.fbin.crop_nb_700",
        save(tmp_path / "BASE.FVECS.GZ", array),
        save(tmp_path / "run 12:30 é.npy", array),
    ]:
        assert_array_equal(read(path, tmp_path), array)


def test_bin_with_a_header_of_two_uint64(tmp_path):
    array = small_numbers()
    (tmp_path / "a.fbin").write_bytes(np.array(array.shape, "<u8").tobytes() + array.tobytes())
    assert_array_equal(read(tmp_path / "a.fbin", tmp_path), array)


@pytest.mark.parametrize("library", GZIPS)
def test_gzip_members_may_split_a_row(tmp_path, library):
    array = np.random.default_rng(1).random((3000, 131), "f4")
    data, path = encode(array, ".fvecs"), tmp_path / "a.fvecs.gz"
    cuts = [0, 2, 2, *range(1001, len(data), 3001), len(data)]
    with open(path, "wb") as file:
        for start, end in zip(cuts, cuts[1:], strict=False):
            with gzip.GzipFile("a long name " * 200, "wb", 1, file) as member:
                member.write(data[start:end])
        file.write(bytes(100))  # a tape's padding
    assert_array_equal(read(path, tmp_path, env={"VECBENCH_GZIP": library}), array)


@pytest.mark.parametrize("first_rows", [100, 600])
def test_gzip_members_that_end_with_a_row(tmp_path, first_rows):
    """The trailer then gives a row count that is likely, and wrong."""
    array, path = small_numbers(), tmp_path / "a.fvecs.gz"
    parts = np.split(array, [first_rows])
    path.write_bytes(b"".join(gzip.compress(encode(part, ".fvecs")) for part in parts))
    assert_array_equal(read(path, tmp_path), array)
    for source, target in [(path, "b.npy"), (tmp_path / "read.npy", "c.npy")]:
        vecbench("data", "sample", source, tmp_path / target, "--rows", 50)
    assert_array_equal(load(tmp_path / "b.npy"), load(tmp_path / "c.npy"))


def test_both_gzip_libraries_write_one_member(tmp_path):
    array, packed = np.random.default_rng(1).random((3000, 131), "f4"), set()
    source, target = save(tmp_path / "a.npy", array), tmp_path / "a.fvecs.gz"
    for library in GZIPS:
        vecbench("data", "convert", source, target, env={"VECBENCH_GZIP": library})
        assert zlib.decompress(target.read_bytes(), 31) == encode(array, ".fvecs")
        packed.add(target.read_bytes())
    assert len(packed) == 2, "the same library ran twice: is libisal-dev installed?"


def test_a_pipe_is_read_in_one_pass(tmp_path):
    array, pipe = small_numbers(), tmp_path / "pipe.fvecs"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[encode(array, ".fvecs")], daemon=True).start()
    vecbench("data", "convert", pipe, tmp_path / "a.bvecs")
    assert_array_equal(load(tmp_path / "a.bvecs"), array)


def test_hdf5_storage_layouts(tmp_path):
    array = small_numbers()
    save(tmp_path / "other.h5", array, "elsewhere")
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file["plain"], file["a/b"], file["cube"] = array, array, array[:, :130].reshape(-1, 10, 13)
        file.create_dataset("packed", data=array, chunks=(64, 50), compression="gzip", shuffle=True)
        file.create_dataset("unwritten", (3, 2), "f4", fillvalue=5)
        file["linked"] = h5py.ExternalLink("other.h5", "elsewhere")
    for name in ["plain", "a/b", "/a/b", "packed", "linked"]:
        assert_array_equal(read(f"{tmp_path}/a.h5:{name}", tmp_path), array, name)
    assert_array_equal(read(f"{tmp_path}/a.h5:cube", tmp_path), array[:, :130])
    assert_array_equal(read(f"{tmp_path}/a.h5:unwritten", tmp_path), np.full((3, 2), 5))
    assert_array_equal(read(tmp_path / "other.h5", tmp_path), array)  # its only dataset


def test_writing_a_dataset_keeps_the_rest_of_the_file(tmp_path):
    array, path = small_numbers(), tmp_path / "a.hdf5"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["train"], file["test"], file.attrs["note"] = array, array[:3], "kept"
    source = save(tmp_path / "new.npy", array[5:9])
    vecbench("data", "convert", f"{save(tmp_path / 'b.h5', array[5:9], 'test')}:test", path)
    vecbench("data", "convert", source, f"{path}:more/rows")
    with h5py.File(path) as file:
        assert_array_equal(file["train"], array)
        assert_array_equal(file["test"], array[5:9])
        assert_array_equal(file["more/rows"], array[5:9])
        assert file.attrs["note"] == "kept"


@pytest.mark.parametrize("dataset", ["train", "test"])
def test_other_rows_remove_the_truth_and_the_same_rows_keep_it(tmp_path, dataset):
    rows = np.random.default_rng(1).integers(0, 200, (20_000, 16)).astype("u1")
    last_differs = rows.copy()
    last_differs[-1, -1] += 1
    path, truth = tmp_path / "a.hdf5", {"neighbors", "distances"}
    for new, kept in [
        (rows, True),
        (rows.astype("f4"), True),
        (last_differs, False),
        (rows[:-1], False),
        (rows.reshape(-1, 8), False),
    ]:
        with h5py.File(path, "w") as file:
            file["train"], file["test"], file.attrs["dimension"] = rows, rows, 16
            file["neighbors"], file["distances"], file["mine"] = [[1]], [[0.5]], [[2]]
        result = vecbench("data", "convert", save(tmp_path / "b.npy", new), f"{path}:{dataset}")
        assert ("removed the neighbours" in result.stderr) != kept
        with h5py.File(path) as file:
            assert set(file) == {"train", "test", "mine"} | (truth if kept else set())
            assert_array_equal(file[dataset], new)
            assert file.attrs.get("dimension", 8) == new.shape[1]


def test_an_hdf5_file_may_get_its_truth_first(tmp_path):
    path = save(tmp_path / "a.hdf5", [[1]], "neighbors")
    vecbench("data", "generate", path, "--rows", 5, "--dim", 2, "--queries", path)
    assert load(path, "neighbors").tolist() == [[1]]
    vecbench("data", "generate", path, "--rows", 6, "--dim", 2, "--queries", path)
    with h5py.File(path) as file:
        assert set(file) == {"train", "test"}


def big_ann_truth(path):
    ids = np.array([[3, 1, -1], [0, 2, 5]])
    distances = np.array([[1, 4, np.inf], [0, 9, 16]], "<f4")
    path.write_bytes(encode(ids, ".ibin") + distances.tobytes())
    return ids, distances


@pytest.mark.parametrize("name", ["gt.bin", "gt.ibin", "deep-10M"])
def test_truth_keeps_its_distances_or_says_so(tmp_path, name):
    ids, distances = big_ann_truth(tmp_path / name)
    assert info(tmp_path / name)["has_distances"]
    chain = [name, "a.ibin.gz", "b.hdf5", "c.bin"]
    for source, target in zip(chain, chain[1:], strict=False):
        result = vecbench("data", "convert", tmp_path / source, tmp_path / target)
        assert "ids only" not in result.stderr
    assert (tmp_path / "c.bin").read_bytes() == (tmp_path / name).read_bytes()
    assert_array_equal(load(tmp_path / "b.hdf5", "distances"), distances)
    assert "ids only" in vecbench("data", "convert", tmp_path / name, tmp_path / "d.ivecs").stderr
    assert_array_equal(load(tmp_path / "d.ivecs"), ids)
    vecbench("data", "convert", tmp_path / name, tmp_path / "e.bin", "--rows", 1)
    assert_array_equal(load_distances(tmp_path / "e.bin"), distances[:1])


@pytest.mark.parametrize(
    "attribute, metric, ours",
    [("euclidean", "l2", [4, 9]), ("angular", "cosine", [2, 3]), ("ip", "ip", [-2, -3])]
    + [(np.bytes_("Euclidean"), "l2", [4, 9]), ("jaccard", None, [2, 3])],
)
def test_hdf5_distances_follow_the_distance_attribute(tmp_path, attribute, metric, ours):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["train"], file["neighbors"], file["distances"] = np.eye(2), [[1, 0]], [[2.0, 3.0]]
        file.attrs["distance"] = attribute
    assert info(tmp_path / "a.hdf5")["metric"] == metric
    for target in ["b.bin", "b.hdf5"]:
        vecbench("data", "convert", f"{tmp_path}/a.hdf5:neighbors", tmp_path / target)
    assert_array_equal(load_distances(tmp_path / "b.bin"), [ours])
    assert_array_equal(load(tmp_path / "b.hdf5", "distances"), [[2, 3]])
    assert info(tmp_path / "b.hdf5")["metric"] == metric
    result = vecbench("data", "convert", tmp_path / "a.hdf5", tmp_path / "c.npy")
    assert "the dataset 'train' only" in result.stderr


def test_info_counts_troublesome_rows(tmp_path):
    array = np.random.default_rng(1).random((5000, 7), "f4")
    array[[10, 4000]], array[20] = array[5], -0.0
    array[21], array[30, 6], array[31, 0] = 0, np.nan, -np.inf
    for dtype in ["f2", "f4", "f8"]:
        facts = info(save(tmp_path / "a.npy", array.astype(dtype)))
        assert (facts["rows"], facts["dim"], facts["dtype"]) == (5000, 7, np.dtype(dtype).name)
        assert (facts["zero_rows"], facts["duplicate_rows"], facts["non_finite_rows"]) == (2, 3, 2)
    assert "duplicate rows   3\n" in vecbench("data", "info", tmp_path / "a.npy").stdout


def test_the_hash_depends_on_content_and_not_on_format(tmp_path):
    array = small_numbers(700, 130)
    names = ["a.fvecs", "a.fvecs.gz", "a.fbin", "a.npy", "a.idx", "a.hdf5"]
    assert len({info(save(tmp_path / name, array))["hash"] for name in names}) == 1
    others = [array, array[::-1], array[:-1], array.reshape(130, 700), array.view("i4")]
    assert len({info(save(tmp_path / "b.npy", other))["hash"] for other in others}) == len(others)


def test_every_third_party_file_opens(tmp_path):
    files = [path for path in real_data("vectors").glob("*/*") if path.suffix != ".txt"]
    assert len(files) >= 21
    for path in files:
        assert info(path)["rows"] >= 100
        if path.suffix not in (".h5", ".hdf5"):
            assert_array_equal(read(path, tmp_path), load(path))
            continue
        with h5py.File(path) as file:
            for name in set(file) - {"attributes"}:
                assert_array_equal(read(f"{path}:{name}", tmp_path), file[name])


def test_hdf5_values_in_an_external_file_are_not_looked_for_behind_a_user_block(tmp_path):
    rows = np.arange(12, dtype="f4").reshape(4, 3)
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file.create_dataset("train", data=rows, external=[(tmp_path / "raw", 0, rows.nbytes)])
    vecbench("data", "convert", tmp_path / "a.h5", tmp_path / "b.npy")
    assert np.array_equal(np.load(tmp_path / "b.npy"), rows)
