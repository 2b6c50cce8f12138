"""Files that hold several arrays, and arrays that lie in several files."""

import zipfile

import ml_dtypes
import numpy as np
import pytest
import vectors
from converting import read, refusal
from safetensors.numpy import save_file
from support import vecbench

X = np.random.default_rng(1).standard_normal((3000, 70)).astype("f4")
SAVERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "a.safetensors": lambda path, arrays: save_file(arrays, path, {"by": "test"}),
}


@pytest.mark.parametrize("name", SAVERS)
def test_the_only_matrix_needs_no_name_and_others_do(tmp_path, name):
    SAVERS[name](tmp_path / name, {"ids": np.arange(3000), "emb": X})
    assert np.array_equal(read(tmp_path / name), X)
    arrays = {dtype: (abs(X[:5]) * 9).astype(dtype) for dtype in ("f2", "f8", "u1", "i8")}
    SAVERS[name](tmp_path / name, arrays)
    assert f"{name}:NAME with one of: " in refusal(tmp_path / name, 2)
    for key, array in arrays.items():
        got = read(tmp_path / f"{name}:{key}")
        assert got.dtype == key and np.array_equal(got, array)


@pytest.mark.parametrize("name", SAVERS)
def test_usual_names_pick_the_base_and_the_queries(tmp_path, name):
    SAVERS[name](tmp_path / name, {"test": X[[7, 2]], "train": X})
    vecbench("truth", name, name, "-k", 1, "--metric", "l2", "-o", "t.npy", cwd=tmp_path)
    assert np.load(tmp_path / "t.npy").tolist() == [[7], [2]]


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_file_is_refused(tmp_path, name):
    SAVERS[name](path := tmp_path / name, {"emb": X})
    path.write_bytes(path.read_bytes()[:-100])
    assert any(cause in refusal(path) for cause in ("not a whole .npz", "is truncated"))


def test_a_compressed_array_is_checked_against_its_checksum(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", X.T)
    assert np.array_equal(read(path), X.T)
    data = bytearray(path.read_bytes())
    data[data.rindex(b"PK\1\2") + 16] ^= 1
    path.write_bytes(data)
    assert "the compressed data is damaged" in refusal(path)


def test_a_stored_array_is_checked_against_its_checksum(tmp_path):
    np.savez(path := tmp_path / "a.npz", ids=np.arange(3000), emb=X)
    data = bytearray(path.read_bytes())
    data[-2000] ^= 1
    path.write_bytes(data)
    assert "a.npz: the array is damaged" in refusal(path)


def test_a_pattern_for_a_whole_set_needs_every_shard(tmp_path):
    for number in (0, 2):
        vectors.save(tmp_path / f"a-0{number}-of-03.fbin", X[:5])
    assert "has 2 of the 3 shards" in refusal(tmp_path / "a-*.fbin")
    assert len(read(tmp_path / "a-0[02]-*.fbin")) == 10


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    np.savez(path := tmp_path / "a.npz", words=np.array(["a", "b"]), emb=X)
    assert b"PK\6\6" in path.read_bytes() and np.array_equal(read(path), X)


def test_bfloat16_is_widened(tmp_path):
    save_file({"emb": X.astype(ml_dtypes.bfloat16)}, path := tmp_path / "a.safetensors")
    assert np.array_equal(read(path), X.astype(ml_dtypes.bfloat16).astype("f4"))


@pytest.mark.parametrize("suffix", [".fbin", ".fvecs.gz", ".csv"])
def test_shards_are_read_as_one_file_in_natural_order(tmp_path, suffix):
    whole = vectors.save(tmp_path / "whole.npy", X[:1200])
    for number, part in zip((1, 2, 10), np.split(X[:1200], [1000, 1001]), strict=True):
        path = tmp_path / f"part{number}{suffix}"
        np.savetxt(path, part, delimiter=",") if suffix == ".csv" else vectors.save(path, part)
    pattern = tmp_path / f"part*{suffix}"
    assert np.array_equal(read(pattern), X[:1200])
    assert np.array_equal(read(pattern, "--rows", 1002), X[:1002])
    for name, out in ((pattern, "a.npy"), (whole, "b.npy")):
        vecbench("data", "sample", name, out, "--rows", 13, cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"))
    vecbench("truth", pattern, pattern, "-k", 1, "--metric", "l2", "-o", "t.npy", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "t.npy").ravel(), np.arange(1200))


def test_shards_must_agree_and_none_may_be_the_output(tmp_path):
    vectors.save(tmp_path / "a1.fbin", X)
    vectors.save(tmp_path / "a2.fbin", X[:, :9])
    assert "a2.fbin: has rows of 9 float32 values, but" in refusal(tmp_path / "a?.fbin")
    result = vecbench("data", "convert", "a?.fbin", "a2.fbin", cwd=tmp_path, status=2)
    assert "the output is also an input" in result.stderr
