"""What `index` and `benchmark` refuse before they need Faiss or any file."""

import shutil

import numpy as np
import pytest
from support import BUILD, VECBENCH, run

INDEX, BENCHMARK = BUILD / "suite" / "index", BUILD / "suite" / "benchmark"


def refusal(program, *arguments):
    result = run(program, *arguments, status=1)
    assert result.stdout == "" and result.stderr.startswith("ERROR: ")
    return result.stderr


@pytest.mark.parametrize(
    "top, percentages, cases, cause",
    [
        ("1e3", "50", "/1x1", "top is '1e3'"),
        ("0@1", "50", "/1x1", "top is '0'"),
        ("10@5", "50", "/1x1", "k2 of top is '5'"),
        ("1@2@3", "50", "/1x1", "k2 of top is '2@3'"),
        ("", "50", "/1x1", "top is ''"),
        ("10", "101", "/1x1", "'101', expected 0 to 100"),
        ("10", "-1", "/1x1", "'-1', expected 0 to 100"),
        ("10", "nan", "/1x1", "percentage is 'nan'"),
        ("10", "50,", "/1x1", "percentage is ''"),
        ("10", "", "/1x1", "percentage is ''"),
        ("10", "50", "", "case 1, ''"),
        ("10", "50", "/1x1;", "case 2, ''"),
        ("10", "50", "nprobe=8", "expected [parameters]/"),
        ("10", "50", "/1", "expected [parameters]/"),
        ("10", "50", "/1x1x1x1", "expected [parameters]/"),
        ("10", "50", "/1x1;/0x1", "case 2, '/0x1': batch is '0'"),
        ("10", "50", "/1e3x1", "batch is '1e3'"),
        ("10", "50", "/1x0", "threads is '0'"),
        ("10", "50", "/0x1x1", "loop is '0'"),
        ("10", "50", "/1x5000", "threads is '5000'"),
        ("10", "50", "/1x2:0", "one CPU for each of 2 threads, got 1"),
        ("10", "50", "/1x1:0-1", "CPU is '0-1'"),
        ("10", "50", "/1x1:", "CPU is ''"),
    ],
)
def test_defect_10_a_malformed_argument_gives_the_cause_and_usage(top, percentages, cases, cause):
    message = refusal(BENCHMARK, "x.idx", "q.fvecs", "gt.ivecs", top, percentages, cases)
    assert cause in message and "usage: benchmark" in message


@pytest.mark.parametrize("cpu", [999, 100000])
def test_defect_10_an_absent_cpu(cpu):
    message = refusal(BENCHMARK, "x.idx", "q.fvecs", "gt.ivecs", 1, 50, f"/1x1;/1x2:-1,{cpu}")
    assert f"CPU {cpu} is absent" in message


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "'build' or 'size'"),
        (["size"], "got 0"),
        (["build", "x.idx", "Flat"], "got 2"),
        (["build", "x.idx", "Flat", "cosine", "", "b.fvecs", "1"], "metric is 'cosine'"),
        (["build", "x.idx", "Flat", "l2", "", "b.fvecs", "half"], "train_ratio is 'half'"),
        (["build", "x.idx", "Flat", "l2", "", "b.fvecs", "1", "1e3"], "add_batch_size is '1e3'"),
        (["build", "x.idx", "Flat", "l2", "", "b.fvecs", "1", "0"], "add_batch_size is '0'"),
    ],
)
def test_defect_10_index_arguments(arguments, cause):
    message = refusal(INDEX, *arguments)
    assert cause in message and "usage: index build" in message


@pytest.mark.parametrize(
    "rows, ids, cause", [(2, 5, "truth for 2 queries, but there are 3"), (3, 4, "top needs 5")]
)
def test_short_truth(tmp_path, rows, ids, cause):
    np.save(tmp_path / "q.npy", np.ones((3, 2), np.float32))
    np.save(tmp_path / "gt.npy", np.tile(np.arange(ids, dtype=np.int32), (rows, 1)))
    assert cause in refusal(
        BENCHMARK, "x.idx", tmp_path / "q.npy", tmp_path / "gt.npy", 5, 50, "/1x1"
    )


def test_a_case_too_large_for_memory(tmp_path):
    np.save(tmp_path / "q.npy", np.ones((9000, 2), np.float32))
    np.save(tmp_path / "gt.npy", np.zeros((9000, 1), np.int32))
    files = "x.idx", tmp_path / "q.npy", tmp_path / "gt.npy"
    message = refusal(BENCHMARK, *files, 1, 50, "/1x1;/4000000000x1x1")
    assert "case 2, '/4000000000x1x1': its samples and answers take 5.76e+05 GB" in message


def test_a_missing_plugin_says_how_to_get_it(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(VECBENCH, tmp_path / "bin" / "index")
    result = run(alone, "size", "x.idx", status=1, env={"VECBENCH_PLUGIN_PATH": ""})
    assert result.stdout == "" and "scripts/plugins" in result.stderr
