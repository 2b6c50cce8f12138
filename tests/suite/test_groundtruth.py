"""The drop-in `groundtruth`, and the defects of the program that it replaces."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import BUILD, real_data, run
from vectors import encode, load, nearest, save

GROUNDTRUTH = BUILD / "suite/groundtruth"


def groundtruth(folder, base, queries, metric, top, threads=1, suffixes=(".fvecs", ".fvecs")):
    files = save(folder / f"b{suffixes[0]}", base), save(folder / f"q{suffixes[1]}", queries)
    result = run(GROUNDTRUTH, folder / "gt.ivecs.gz", *files, metric, top, threads)
    assert result.stdout == result.stderr == ""
    return load(folder / "gt.ivecs.gz")


@pytest.mark.parametrize("metric", ["l1", "l2", "ip"])
@pytest.mark.parametrize(
    "suffixes",
    [(".fvecs", ".fvecs"), (".bvecs", ".bvecs"), (".cvecs.gz", ".bvecs"), (".ivecs", ".fvecs.gz")],
)
def test_agrees_with_numpy_at_any_thread_count(tmp_path, metric, suffixes):
    rows = np.random.default_rng(1).integers(0, 4, (1530, 13)) * 40  # ties abound
    base, queries = rows[:1500], rows[1500:]
    for threads in (1, 3):
        found = groundtruth(tmp_path, base, queries, metric, 20, threads, suffixes)
        assert_array_equal(found, nearest(base, queries, 20, metric)[0])


def test_defect_5_the_lowest_id_wins_a_tie(tmp_path):
    assert groundtruth(tmp_path, np.ones((5, 2)), [[0, 0]], "l2", 3).tolist() == [[0, 1, 2]]


def test_defect_6_float32_rounding_does_not_decide(tmp_path):
    assert groundtruth(tmp_path, [[4096, 0], [4096, 1]], [[0, 0]], "l2", 1).tolist() == [[0]]
    assert groundtruth(tmp_path, [[4096, 1], [4096, 0]], [[0, 0]], "l2", 1).tolist() == [[1]]


def test_defect_7_integers_do_not_overflow(tmp_path):
    base, queries = [[2**31 - 1], [-(2**31)]], [[-(2**31)]]
    assert groundtruth(tmp_path, base, queries, "l2", 1, 1, [".ivecs"] * 2).tolist() == [[1]]


def test_defect_8_refusals_leave_the_old_truth(tmp_path):
    rows = np.eye(4)
    base, truth = save(tmp_path / "b.fvecs", rows), save(tmp_path / "gt.ivecs", [[7]])
    narrow, cut = save(tmp_path / "narrow.fvecs", rows[:, :3]), tmp_path / "cut.fvecs"
    cut.write_bytes(encode(rows, ".fvecs") + bytes(20) + encode(rows, ".fvecs"))
    for arguments, cause in [
        ((base, base, "l2", 5, 1), "4 rows"),
        ((base, narrow, "l2", 1, 1), "narrow.fvecs"),
        ((cut, base, "l2", 1, 1), "cut.fvecs: row 4 has 0 dimensions"),
        ((base, save(tmp_path / "nan.fvecs", rows * np.nan), "l2", 1, 1), "nan.fvecs: row 0"),
        ((truth, truth, "l2", 1, 1), "also an input"),
        ((base, base, "l2", 1, 0), "thread is '0'"),
        ((base, base, "l2", 0, 1), "top_n is '0'"),
        ((base, base, "l2", "1e3", 1), "usage: groundtruth"),
        ((base, base, "l3", 1, 1), "unknown metric 'l3'"),
        ((base, base, "l2", 1), "usage: groundtruth"),
    ]:
        result = run(GROUNDTRUTH, truth, *arguments, status=1)
        assert result.stdout == "" and result.stderr.startswith("ERROR: ")
        assert cause in result.stderr
        assert load(truth).tolist() == [[7]]
    result = run(GROUNDTRUTH, tmp_path / "gt.fvecs", base, base, "l2", 1, 1, status=1)
    assert "holds float32 values, not ids" in result.stderr


def test_siftsmall(tmp_path):
    folder = real_data("vectors/siftsmall")
    files = folder / "base.fvecs.gz", folder / "query.fvecs"
    run(GROUNDTRUTH, tmp_path / "gt.ivecs", *files, "l2", 100, 2)
    theirs = load(folder / "groundtruth.ivecs")  # orders some ties differently
    assert_array_equal(np.sort(load(tmp_path / "gt.ivecs")), np.sort(theirs))
