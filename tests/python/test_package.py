"""The Python package, over this build's library; and once as pip installs it."""

import ctypes
import gc
import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, SANITIZED, real_data, run
from vectors import load, load_distances, nearest, save

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")

ROWS = np.random.default_rng(1).normal(size=(2030, 24)).astype("f4")
BASE, QUERIES = ROWS[:2000], ROWS[2000:]


def test_the_structs_and_enums_match_the_headers(vb, tmp_path):
    c, checks = vb._library, ['#include "vecbench/vecbench.h"']
    for name, struct in vars(c).items():
        if name.startswith("vb_"):
            checks.append(f'_Static_assert(sizeof(struct {name}) == {ctypes.sizeof(struct)}, "");')
            for field, _ in struct._fields_:
                offset = getattr(struct, field).offset
                checks.append(f'_Static_assert(offsetof(struct {name}, {field}) == {offset}, "");')
    for prefix, names in [("VB_", c.DTYPES), ("VB_", c.METRICS), ("VB_ROLE_", c.ROLES)]:
        checks += [f'_Static_assert({prefix}{n.upper()} == {i}, "");' for i, n in enumerate(names)]
    assert len(checks) > 50
    (tmp_path / "check.c").write_text("\n".join(checks))
    run("cc", "-fsyntax-only", "-I", ROOT / "include", tmp_path / "check.c")


@pytest.mark.parametrize("name", ["a.fvecs", "a.fvecs.gz", "a.fbin", "a.npy", "a.idx", "a.hdf5"])
def test_read_and_write(vb, tmp_path, name):
    vb.write(tmp_path / name, BASE)
    assert_array_equal(load(tmp_path / name), BASE)
    path = save(tmp_path / f"their-{name}", BASE)
    assert_array_equal(vb.read(path), BASE, strict=True)
    assert_array_equal(vb.read(str(path), rows=7), BASE[:7])
    mapped = vb.read(path, mmap=True)[5:]
    gc.collect()
    assert_array_equal(mapped, BASE[5:])
    assert not mapped.flags.writeable and vb.read(path).flags.writeable


@pytest.mark.parametrize("name", ["a.bvecs", "a.fvecs", "a.u8bin", "a.npy", "a.idx", "a.hdf5"])
def test_mmap_copies_nothing_and_is_released(vb, tmp_path, name):
    def is_mapped():
        with open("/proc/self/maps") as maps:
            return str(tmp_path / name) in maps.read()

    rows = np.arange(35, dtype="u1").reshape(5, 7)
    view = vb.read(save(tmp_path / name, rows), mmap=True)[1:]
    assert is_mapped() and (view == rows[1:]).all()
    del view
    assert not is_mapped()


@pytest.mark.parametrize("name", ["a.fvecs", "a.npy", "a.hdf5"])
def test_a_file_large_enough_for_threads_gives_its_rows_or_its_first_fault(vb, tmp_path, name):
    rows = np.random.default_rng(1).random((70_001, 63), "f4")
    path = save(tmp_path / name, rows)
    assert np.array_equal(vb.read(path), rows)
    assert np.array_equal(vb.read(path, 69_000), rows[:69_000])
    if name == "a.fvecs":
        with path.open("r+b") as file:
            file.seek(60_000 * 256)
            file.write(bytes([62]))
        with pytest.raises(vb.Error, match="row 60000 has 62 dimensions"):
            vb.read(path)
    for row in (70_000, 30_000):
        rows[row, 62] = np.inf
        path.unlink()
        with pytest.raises(vb.Error, match=f"row {row}, column 62 is infinity"):
            vb.read(save(path, rows))


def test_arrays_of_any_layout(vb, tmp_path):
    unaligned = np.frombuffer(b"\0" + BASE.tobytes(), "f4", offset=1).reshape(BASE.shape)
    for array in [
        *(BASE[::2], BASE[::-1], BASE[:, ::2], BASE[:, :5], BASE[:, :1], BASE.T, BASE[0], BASE[:0]),
        *(BASE.astype(">f8"), BASE.astype("f2"), BASE > 0, unaligned, BASE[:3].tolist()),
        np.broadcast_to(BASE[0], (9, 24)),
    ]:
        vb.write(tmp_path / "a.npy", array)
        assert_array_equal(load(tmp_path / "a.npy"), np.atleast_2d(array))


@pytest.mark.parametrize("metric", ["l2", "ip", "l1"])
def test_truth(vb, tmp_path, metric):
    want_ids, want_distances = nearest(BASE, QUERIES, 10, metric)
    both = save(save(tmp_path / "a.hdf5", BASE), QUERIES, "test")
    for base, queries in [
        (BASE, QUERIES),
        (both, both),
        (np.asfortranarray(BASE), QUERIES.tolist()),
    ]:
        ids, distances = vb.truth(base, queries, 10, metric, threads=2)
        assert_array_equal(ids, want_ids, strict=True)
        assert_allclose(distances, want_distances, rtol=1e-12)


def test_filtered_truth_is_padded_and_survives_a_file(vb, tmp_path):
    passing = np.array([3, 700, 1999])
    truth = vb.truth(BASE, QUERIES, 4, filter=np.isin(np.arange(2000), passing))
    assert_array_equal(truth.ids[:, :3], passing[nearest(BASE[passing], QUERIES, 3)[0]])
    assert (truth.ids[:, 3] == -1).all() and np.isinf(truth.distances[:, 3]).all()
    for name in ["gt.ivecs", "gt.npy", "gt.bin", "gt.ibin.gz", "gt.hdf5"]:
        vb.write_truth(tmp_path / name, truth, "l2")
        ids, distances = vb.read_truth(tmp_path / name)
        assert_array_equal(ids, truth.ids)
        assert_array_equal(vb.read(tmp_path / name), truth.ids)
        if name in ["gt.ivecs", "gt.npy"]:
            assert distances is None
        else:
            assert_allclose(distances, truth.distances, rtol=1e-7)
    assert_array_equal(load_distances(tmp_path / "gt.bin"), truth.distances.astype("f4"))
    with h5py.File(tmp_path / "gt.hdf5") as file:
        assert file.attrs["distance"] == "euclidean"
        assert_array_equal(file["distances"], np.sqrt(truth.distances))
    with pytest.raises(vb.Error, match="says euclidean, so it cannot hold ip truth"):
        vb.write_truth(f"{tmp_path}/gt.hdf5:more", truth, "ip")


@pytest.mark.parametrize("dtype", ["u4", "u8"])
def test_unsigned_padding_is_minus_one(vb, tmp_path, dtype):
    ids = np.array([[2, 5, -1]]).astype(dtype)
    assert vb.read_truth(save(tmp_path / "gt.npy", ids)).ids.tolist() == [[2, 5, -1]]
    assert vb.recall([[5, 2, -1]], ids) == 1


def test_recall(vb):
    base, queries = [[1], [2], [-2], [9]], [[0]]
    truth = vb.truth(base, queries, 3)
    assert vb.recall([[0, 2]], truth) == 0.5
    assert vb.recall([[0, 2]], truth, base=base, queries=queries, metric="l2") == 1
    assert vb.recall([[0, 3]], truth.ids, base=base, queries=queries, metric="l2") == 0.5
    assert vb.recall([[0, 0, 0]], truth) == pytest.approx(1 / 3)
    assert vb.recall([[0, 3, 3]], truth, k=1) == 1


def test_third_party_truth(vb):
    folder = real_data("vectors/mnist50")
    files = folder / "gt_ip_a.bin", folder / "gt_ip_b.bin"
    vectors = {"base": folder / "base.u8bin", "queries": folder / "query_ip.u8bin", "metric": "ip"}
    assert vb.recall(*files) == pytest.approx(0.9814)
    assert vb.recall(*files, **vectors) == 1
    flann = real_data("vectors/flann-brief100k/brief100K.h5")
    assert_array_equal(vb.truth(flann, flann, 1, "hamming"), vb.read_truth(flann))


def test_bad_arguments(vb, tmp_path):
    spoilt = BASE.copy()
    spoilt[812, 3] = np.nan
    for call, cause in [
        (lambda: vb.read(tmp_path / "absent.fbin"), "No such file"),
        (lambda: vb.read(save(tmp_path / "nan.fbin", spoilt)), "row 812, column 3 is NaN"),
        (lambda: vb.read(save(tmp_path / "none.fbin", BASE[:0])), "has no rows"),
        (lambda: vb.read("a.fbin\0.npy"), "null byte"),
        (lambda: vb.read_truth(save(tmp_path / "floats.npy", BASE)), "not ids"),
        (lambda: vb.write(tmp_path / "a.bvecs", [[1, 300]]), "column 1 is 300"),
        (lambda: vb.write(tmp_path / "a.npy", [["text"]]), "expected integers or floats"),
        (lambda: vb.write(tmp_path / "a.npy", np.ones((2, 2, 2))), "expected .rows, dim."),
        (lambda: vb.write(tmp_path / "a.npy", np.ones((2, 0))), "0 dimensions"),
        (lambda: vb.truth(spoilt, QUERIES, 1), "base: row 812"),
        (lambda: vb.truth(BASE, QUERIES[:, :5], 1), "24"),
        (lambda: vb.truth(BASE, QUERIES, 2001), "2000"),
        (lambda: vb.truth(BASE, QUERIES, -1), "k is -1"),
        (lambda: vb.truth(BASE, QUERIES, 1, "dot"), "unknown metric"),
        (lambda: vb.truth(BASE, QUERIES, 1, filter=[1, 5]), "2000 booleans"),
        (lambda: vb.recall([[0.5]], [[0]]), "not ids"),
        (lambda: vb.recall([0, 1], [[0, 1]]), "expected .queries, k."),
        (lambda: vb.recall([[0]], [[0]], base=BASE), "go together"),
        (lambda: vb.load_results(tmp_path / "absent"), "No such file"),
    ]:
        with pytest.raises(vb.Error, match=cause):
            call()


def test_load_results_gives_each_case_once(vb, tmp_path):
    def case(name, qps):
        fields = {"status": "ok", "layer": "index", "engine": "flat", "summary": {"qps": qps}}
        return {"format": 1, "record": "case", "run": "r", "id": name, **fields}

    records = [{"format": 1, "record": "run", "id": "r"}, case("a", 1), case("b", 2), case("a", 3)]
    text = "".join(json.dumps(record) + "\n" for record in records)
    (tmp_path / "results.jsonl").write_text(text + '{"format": 1, "record": "ca')
    for path in [tmp_path, tmp_path / "results.jsonl"]:
        cases = sorted(vb.load_results(path), key=lambda record: record["id"])
        assert cases == [case("a", 3), case("b", 2)]


def test_audit_passes_a_right_truth_and_explains_a_wrong_one(vb, tmp_path):
    ids, distances = nearest(BASE, QUERIES, 5)
    found = vb.audit(vb.Neighbors(ids, np.sqrt(distances)), BASE, QUERIES, "l2")
    assert found and found.identical == 30 and "not squared" in found.note and found.cause is None
    found = vb.audit(save(tmp_path / "t.ivecs", ids + 1), BASE, QUERIES, "l2", sample=25)
    assert not found and (found.wrong, found.cause) == (25, "ids-from-1")
    early = np.arange(2000) < 700
    assert vb.audit(nearest(BASE[:700], QUERIES, 5)[0], BASE, QUERIES, "l2", filter=early)
    assert vb.audit(ids, BASE, QUERIES, "l2", filter=early).cause == "filter"


def test_a_file_is_searched_within_a_memory_limit(vb, tmp_path):
    path = save(tmp_path / "base.fvecs.gz", BASE)
    assert_array_equal(vb.truth(path, QUERIES, 7, memory=200_000).ids, nearest(BASE, QUERIES, 7)[0])
    with pytest.raises(vb.Error, match="need 1 MiB of memory"):
        vb.truth(path, QUERIES, 7, memory=1000)
    with pytest.raises(vb.Error, match="given as a path"):
        vb.truth(BASE, QUERIES, 7, memory=200_000)


def test_range_truth(vb, tmp_path):
    ids, distances = nearest(BASE, QUERIES, 2000)
    for base in BASE, save(tmp_path / "base.npy", BASE):
        found = vb.range_truth(base, QUERIES, 25)
        assert_array_equal(np.diff(found.starts), (distances < 25).sum(1))
        assert_array_equal(found.ids, ids[distances < 25])
        assert_allclose(found.distances, distances[distances < 25], rtol=1e-14)
    odd = vb.range_truth(BASE, QUERIES, 25, filter=np.arange(2000) % 2 == 1)
    assert len(odd.ids) and odd.ids.tolist() == [i for i in found.ids if i % 2]
    assert vb.range_truth(BASE, QUERIES, -1).ids.shape == (0,)
