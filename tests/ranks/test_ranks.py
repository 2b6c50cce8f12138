"""`truth` and `run` under mpirun, with real ranks."""

import json
import os
import signal

import numpy as np
import pytest
from experiment_files import TINY, records
from jobs import MPI_ENV, mpirun, process_of_rank, rank_words, started, wait_for
from numpy.testing import assert_array_equal
from support import BUILD, run, vecbench
from vectors import load, nearest, save

pytestmark = pytest.mark.peers

ROWS = np.random.default_rng(3).normal(size=(5030, 10)).round().astype("f4")  # with many ties
BASE, QUERIES = ROWS[:5003], ROWS[5003:]
ROUNDS = "--memory", "200K", "--checkpoint-every", 0
HOSTS = ["VECBENCH_HOST=a", "VECBENCH_HOST=a", "VECBENCH_HOST=b"]
RUN = "run", "x.yaml", "-o", "out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "b.fvecs", BASE), save(tmp_path / "b.fvecs.gz", BASE)
    save(tmp_path / "q.npy", QUERIES)
    text = TINY.replace("rows: 500", "rows: [400, 500]").replace("20ms", "200ms")
    (tmp_path / "x.yaml").write_text(text + "  - flat-int8\n  - graph\n")
    return tmp_path


@pytest.mark.parametrize(
    "ranks, base, output, flags",
    [
        (2, "b.fvecs", "t.bin", ["-k", 5003, "--metric", "cosine"]),
        (3, "b.fvecs.gz", "t.bin", ["-k", 40, "--metric", "ip", *ROUNDS]),
        (4, "b.fvecs", "{rows}.bin", ["-k", 2, "--metric", "l1", "--rows", "2,777,5K", *ROUNDS]),
        (3, "b.fvecs", "t.bin", ["-k", 9, "--metric", "l2", "--filter", "skewed:5%", *ROUNDS]),
        (3, "b.fvecs", "t.rangeres", ["--radius", 4, "--metric", "l2", *ROUNDS]),
    ],
)
def test_ranks_give_the_bytes_of_one_process(folder, ranks, base, output, flags):
    os.mkdir("one"), os.mkdir("many")
    vecbench("truth", base, "q.npy", "-o", f"one/{output}", *flags)
    mpirun(ranks, "truth", base, "q.npy", "-o", f"many/{output}", *flags)
    files = [
        {f.name: f.read_bytes() for f in (folder / name).iterdir()} for name in ("one", "many")
    ]
    assert files[0] == files[1]


TRUTH = "truth", "b.fvecs", "q.npy", "-k", 20, "--metric", "l2", "-o"


def test_a_fault_on_any_rank_is_told_once(folder):
    save(folder / "b.fvecs", np.vstack([BASE, np.full((1, 10), np.inf)]))
    told = mpirun(HOSTS, *TRUTH, "t.bin", status=1).stderr
    assert "vecbench: rank 2 on b: b.fvecs: row 5003, column 0 is infinite" in told
    assert told.count("vecbench:") == 1 and not (folder / "t.bin").exists()


def test_ranks_cannot_share_a_pipe(folder):
    os.unlink("b.fvecs"), os.mkfifo("b.fvecs")
    assert "so it cannot be a pipe" in mpirun(2, *TRUTH, "t.bin", status=2, timeout=60).stderr


@pytest.mark.parametrize("base, queries", [(BASE, QUERIES + 1), (BASE + 1, QUERIES)])
def test_ranks_must_have_the_same_files(folder, base, queries):
    os.mkdir("other")
    save(folder / "other/b.fvecs", base), save(folder / "other/q.npy", queries)
    told = mpirun(["", "--chdir=other"], *TRUTH, "t.bin", status=1).stderr
    assert "its files or options differ from rank 0's" in told


def lose_rank(ranks, arguments, rank, when):
    with started(rank_words(ranks, arguments)) as job:
        wait_for(job, when)
        os.kill(process_of_rank(job, rank), signal.SIGKILL)
        told = job.stderr.read()
        assert job.wait() != 0 and f"rank {rank} " in told


def test_truth_resumes_after_a_lost_rank_with_any_number_of_them(folder):
    os.mkfifo("3K.bin")  # the job cannot get past a pipe that nobody reads
    arguments = *TRUTH, "{rows}.bin", "--rows", "3K,5K", *ROUNDS
    lose_rank(3, arguments, 1, (folder / "5K.bin.checkpoint").exists)
    os.unlink("3K.bin")
    assert "resuming" in mpirun(2, *arguments).stderr
    for rows in 3, 5:
        assert_array_equal(
            load(folder / f"{rows}K.bin"), nearest(BASE[: 1000 * rows], QUERIES, 20)[0]
        )


def check_each_pass_ran_once(out):
    cases, passes = records(out, "case"), records(out, "pass")
    assert len({case["id"] for case in cases}) == len(cases) == 6
    assert {case["status"] for case in cases} == {"ok"}
    for case in cases:
        assert [p["pass"] for p in passes if p["id"] == case["id"]] == [0, 1]
    return cases, passes


def test_hosts_share_out_the_cases(folder):
    printed = mpirun(HOSTS, *RUN).stdout
    assert printed.count("Cases: 6 ok") == 1 and printed.count(" QPS  p50") == 6
    cases, passes = check_each_pass_ran_once(folder / "out")
    assert {case["host"] for case in cases} == {"a", "b"}
    assert {(p["id"], p["host"]) for p in passes} == {(case["id"], case["host"]) for case in cases}
    assert len(records(folder / "out", "run")) == 1 and (folder / "out/report.html").exists()
    assert "6 of 6 cases are already done" in vecbench(*RUN).stderr


@pytest.mark.parametrize(
    "ranks, mapping, is_bound",
    [(2, None, False), (1, None, False), (2, "node", False), (1, "hwthread", True)],
)
def test_only_a_binding_that_was_asked_for_stays(folder, ranks, mapping, is_bound):
    """mpirun ties up to two ranks to a core each. The second of them is idle."""
    words = rank_words(ranks, [*RUN, "--engine", "flat", "--with", "rows=400"])
    run("mpirun", *(["--map-by", mapping] if mapping else []), *words[1:], env=MPI_ENV)
    (case,) = records(folder / "out", "case")
    assert f", {1 if is_bound else len(os.sched_getaffinity(0))} CPU" in case["hardware"]


def test_hosts_that_differ_are_refused(folder):
    told = mpirun(["VECBENCH_HOST=a", "VECBENCH_HOST=b OMP_NUM_THREADS=7"], *RUN, status=1).stderr
    assert "rank 1 on b: its results could not be compared" in told
    mpirun(["VECBENCH_HOST=a", "VECBENCH_HOST=a OMP_NUM_THREADS=7"], *RUN, "--engine", "flat")


def test_a_run_resumes_after_a_lost_rank(folder):
    (out := folder / "out").mkdir()
    os.mkfifo(out / "report.html")
    results = out / "results.jsonl"
    lose_rank(HOSTS, RUN, 2, lambda: results.exists() and records(out, "pass"))
    os.unlink(out / "report.html")
    assert "resuming" in mpirun(HOSTS, *RUN).stderr
    check_each_pass_ran_once(out)


def test_doctor_finds_the_plugin():
    rank_words(1, [])
    features = json.loads(vecbench("doctor", "--json").stdout)["features"]
    assert [feature["available"] for feature in features if feature["name"] == "mpi"] == [True]


def test_an_mpi_that_only_one_thread_may_call_is_refused(folder):
    ranks = [f"LD_PRELOAD={BUILD}/tests/libfunneled.so"] * 2
    assert "lacks MPI_THREAD_SERIALIZED" in mpirun(ranks, *RUN, status=1).stderr
    assert not (folder / "out").exists()
