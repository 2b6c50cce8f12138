"""Bad input gets a message with the file, the place and the cause, and no output is harmed."""

import gzip
import os
import resource
import subprocess

import h5py
import numpy as np
import pytest
from support import SANITIZER_ENV, VECBENCH, vecbench
from vectors import encode, load, save

ROWS = np.arange(4000, dtype="f4").reshape(1000, 4)
FVECS, FBIN, NPY = (encode(ROWS, suffix) for suffix in (".fvecs", ".fbin", ".npy"))


def refusal(source, target, *options, status=1, **keywords):
    """The message of a conversion that must fail, and leave the folder as it was."""
    if not target.exists():
        save(target, np.ones((1, 1), "u1"))

    def contents():
        return {path: path.read_bytes() for path in target.parent.iterdir() if path.is_file()}

    before = contents()
    result = vecbench("data", "convert", source, target, *options, status=status, **keywords)
    assert contents() == before
    return result.stderr


def header(rows, dim, dtype="<u4"):
    return np.array([rows, dim], dtype).tobytes()


def ragged(dim):
    return FVECS[: 812 * 20] + encode(np.ones((1, dim)), ".fvecs") + FVECS[813 * 20 :]


DAMAGED = [
    ("a.fvecs", FVECS[:-3], "row 999 is truncated: it has 17 of 20 bytes"),
    ("a.fvecs", FVECS + b"\n", "row 1000 is truncated"),
    ("a.fvecs", FVECS[:2], "row 0 is truncated"),
    ("a.fvecs", ragged(3), "row 812 has 3 dimensions, expected 4"),
    ("a.fvecs", ragged(9), "row 812 has 9 dimensions, expected 4"),  # the size still divides
    ("a.fvecs", ragged(0), "row 812 has 0 dimensions, expected 4"),
    ("a.fvecs", b"\xff" * 8, "row 0 has -1 dimensions"),
    ("a.fvecs", b"0.5 0.25\n" * 9, "row 0 has 540356144 dimensions"),
    ("a.fbin", FBIN[:-1], "take 16008 bytes, but the file has 16007: it is truncated at row 999"),
    ("a.fbin", FBIN + b"more", "take 16008 bytes, but the file has 16012"),
    ("a.u8bin", FBIN, "1000 rows of 4 uint8 values, which take 4008 bytes"),
    ("a.ibin", FBIN + FBIN[8:-4], "but the file has 32004"),
    ("a.fbin", b"", "the header is truncated"),
    ("a.fbin", header(5, 0), "0 dimensions"),
    ("a.fbin", header(0, 0) + b"data", "0 rows"),
    ("a.fbin", header(2**32 - 1, 2**32 - 1), "4294967295 dimensions"),
    ("a.fbin", header(2, 2**24), "truncated at row 0"),
    ("a.bin", FBIN, "vectors need a suffix such as .fbin"),
    ("a.npy", NPY[:-16], "truncated at row 999"),
    ("a.npy", NPY[:60], "header of 128 bytes is truncated"),
    ("a.npy", NPY.replace(b"shape", b"shame"), "lacks a valid descr, fortran_order or shape"),
    ("a.npy", NPY.replace(b"(1000, 4)", b"(-100, 4)"), "lacks a valid"),
    ("a.npy", NPY.replace(b"1000, 4), }" + b" " * 20, b"9" * 24 + b", 4), }"), "more than a file"),
    ("a.npy", encode(np.array([{}]), ".npy"), "pickled objects"),
    ("a.npy", encode(np.zeros(2, "f4,i4"), ".npy"), "records"),
    ("a.npy", encode(np.zeros(2, "c8"), ".npy"), "descr <c8"),
    ("a.npy", encode(np.zeros((2, 3, 4), order="F"), ".npy"), "3 axes in Fortran order"),
    ("a.npy", b"PK\3\4", "a ZIP such as .npz"),
    ("a.idx", FBIN, "is not an IDX file"),
    ("a.idx", encode(ROWS, ".idx")[:6], "the header is truncated"),
    ("a.idx", encode(ROWS, ".idx")[:-1], "truncated at row 999"),
]


@pytest.mark.parametrize("name, data, cause", DAMAGED, ids=[case[2] for case in DAMAGED])
def test_damaged_files_plain_and_compressed(tmp_path, name, data, cause):
    for source, stored in [(name, data), (name + ".gz", gzip.compress(data))]:
        (tmp_path / source).write_bytes(stored)
        message = refusal(tmp_path / source, tmp_path / "out.npy")
        assert f"{source}: " in message and cause in message


@pytest.mark.parametrize("library", ["isal", "zlib"])
@pytest.mark.parametrize("suffix", [".fvecs", ".fbin"])
def test_damaged_gzip(tmp_path, library, suffix):
    packed = gzip.compress(encode(np.random.default_rng(1).random((4096, 16)), suffix))
    source = tmp_path / f"a{suffix}.gz"
    for data, cause in [
        *((packed[:end], "gzip data is truncated") for end in (5, 100_000, -9, -8, -4, -1)),
        (packed + packed[:4], "gzip data is truncated"),
        (packed[:-8] + bytes(4) + packed[-4:], "gzip data is damaged"),
        (packed[:-4] + bytes(4), "gzip data is damaged"),
        (packed + b"some trailing text", "gzip data is damaged"),
        (gzip.decompress(packed), "is not gzip data"),
        (b"", "is not gzip data"),
    ]:
        source.write_bytes(data)
        assert cause in refusal(source, tmp_path / "out.fvecs", env={"VECBENCH_GZIP": library})


@pytest.mark.parametrize("suffix", [".fvecs", ".fbin", ".ibin", ".npy", ".idx", ".fvecs.gz"])
def test_random_damage_never_crashes(tmp_path, suffix):
    random, source = np.random.default_rng(1), tmp_path / f"a{suffix}"
    whole = np.fromfile(save(source, ROWS[:6]), "u1")
    for _ in range(25):
        data = whole[: random.integers(1, 4 * len(whole))].copy()
        data[random.integers(0, min(len(data), random.choice([12, 80])), 2)] = random.integers(
            0, 256, 2
        )
        data.tofile(source)
        command = [VECBENCH, "data", "convert", source, tmp_path / "b.fbin"]
        result = subprocess.run(command, capture_output=True, env=os.environ | SANITIZER_ENV)
        assert result.returncode == 0 or (
            result.returncode == 1 and bytes(tmp_path) in result.stderr
        )


def test_gzip_without_its_suffix(tmp_path):
    for name, data in [("a.fvecs", FVECS), ("a.fbin", FBIN), ("a.npy", NPY)]:
        (tmp_path / name).write_bytes(gzip.compress(data))
        assert "is gzip data" in refusal(tmp_path / name, tmp_path / "out.npy")


def test_p08_a_cropped_file_and_its_header(tmp_path):
    rows, source, target = ROWS[:3, :2], tmp_path / "a.fbin", tmp_path / "b.fbin"
    vecbench("data", "convert", save(source, rows), target)
    assert load(target).shape == (3, 2)

    source.write_bytes(header(1000, 2) + rows.tobytes())
    assert "take 8008 bytes, but the file has 32" in refusal(source, target)
    assert "truncated at row 3" in refusal(source, target, "--rows", 4)
    for count in (2, 3):
        vecbench("data", "convert", source, target, "--rows", count)
        assert target.read_bytes() == header(count, 2) + rows[:count].tobytes()


def test_more_rows_than_there_are(tmp_path):
    for name in ["a.fvecs", "a.fvecs.gz", "a.fbin"]:
        message = refusal(save(tmp_path / name, ROWS), tmp_path / "out.fvecs", "--rows", 1001)
        assert "has 1000 rows, fewer than the 1001 asked for" in message


@pytest.mark.parametrize("value, text", [(np.nan, "NaN"), (-np.inf, "-infinity")])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_that_are_not_finite(tmp_path, value, text, dtype):
    array = np.ones((900, 1100), dtype)
    array[812, 1050] = value
    source = save(tmp_path / "a.npy", array)
    for target, *options in [["b.npy"], ["b.fbin"], ["b.u8bin"], ["b.fbin", "--normalize"]]:
        message = refusal(source, tmp_path / target, *options)
        assert f"a.npy: row 812, column 1050 is {text}" in message


@pytest.mark.parametrize(
    "value, dtype, target",
    [
        *((value, "f4", "b.bvecs") for value in (256, -1, 0.5)),
        (128, "u1", "b.cvecs"),
        (-129, "i2", "b.i8bin"),
        (2**31, "i8", "b.ivecs"),
        (2**31, "u4", "b.ibin"),
        (16777217, "i4", "b.fvecs"),
        (2**53 + 1, "i8", "b.fbin"),
        (-1, "i8", "b.u64bin"),
        (2049, "i2", "b.f16bin"),
        (65520, "f4", "b.f16bin"),
        (2.0**130, "f8", "b.fbin"),
    ],
)
def test_values_that_do_not_fit(tmp_path, value, dtype, target):
    source = save(tmp_path / "a.npy", np.array([[1, 2], [3, value]], dtype))
    message = refusal(source, tmp_path / target)
    assert f"a.npy: row 1, column 1 is {str(value)[:8]}" in message
    assert f"does not fit {load(tmp_path / target).dtype} in {tmp_path / target}" in message


def test_an_output_that_is_also_an_input(tmp_path):
    source, both = save(tmp_path / "a.fbin", ROWS), save(tmp_path / "a.hdf5", ROWS)
    (tmp_path / "soft.fvecs").symlink_to(source)
    (tmp_path / "hard.fbin").hardlink_to(source)
    for target in [source, tmp_path / "soft.fvecs", tmp_path / "hard.fbin"]:
        assert "also an input" in refusal(source, target, status=2)
    assert "also an input" in refusal(f"{both}:train", both, status=2)
    assert "also an input" in vecbench("data", "convert", both, f"{both}:b", status=2).stderr


@pytest.mark.parametrize("name", ["b.fvecs", "b.fbin.gz", "b.hdf5"])
@pytest.mark.parametrize("room", [100, 3000, 50_000])
def test_a_full_disk(tmp_path, name, room):
    source = save(tmp_path / "a.npy", np.random.default_rng(1).random((1000, 100), "f4"))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    message = refusal(source, tmp_path / name, preexec_fn=limit)
    assert f"{name}: cannot write" in message and "too large" in message
    (tmp_path / name).unlink()
    vecbench("data", "convert", source, tmp_path / name, status=1, preexec_fn=limit)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("name", ["b.fvecs", "b.npy", "b.fbin.gz"])
def test_a_device_with_no_space(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    result = vecbench("data", "convert", save(tmp_path / "a.npy", ROWS), tmp_path / name, status=1)
    assert f"{name}: cannot write: No space left on device" in result.stderr


def test_bad_hdf5(tmp_path):
    path, target = tmp_path / "a.hdf5", tmp_path / "out.npy"
    with h5py.File(path, "w") as file:
        file["words"], file["one"], file["group/x"] = [b"a", b"b"], 1.0, ROWS
        file["neighbors"], file["distances"] = [[1, 2]], [[1.0]]
    for dataset, cause in [
        ("trian", "has no dataset 'trian'; write FILE:NAME with one of: distances, group,"),
        ("words", "does not hold integers or floats"),
        ("group", "not a readable dataset"),
        ("one", "not an array"),
        ("neighbors", "distances: has 1 rows of 1, but 'neighbors' has 1 of 2"),
    ]:
        assert cause in refusal(f"{path}:{dataset}", target)
    assert "is a group" in vecbench("data", "convert", target, f"{path}:group", status=1).stderr
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in refusal(path, target)
    assert "a.hdf5: cannot write it as HDF5" in refusal(target, path)


def test_bad_names(tmp_path):
    source, target = save(tmp_path / "a.fbin", ROWS), tmp_path / "out.npy"
    (tmp_path / "folder.fbin").mkdir()
    assert "No such file" in refusal(tmp_path / "absent.fbin", target)
    assert "Is a directory" in refusal(tmp_path / "folder.fbin", target)
    for name, status, cause in [
        ("b.csv", 2, "unknown format for an output; the name must end with one of .fvecs"),
        ("b.hdf5.gz", 2, "cannot be used through gzip"),
        ("b.hdf5:", 2, "a dataset's name must follow"),
        ("b.bin", 2, ".bin is for truth"),
        ("absent/b.npy", 1, "No such file"),
        ("folder.fbin", 1, "Is a directory"),
    ]:
        assert cause in vecbench("data", "convert", source, tmp_path / name, status=status).stderr
