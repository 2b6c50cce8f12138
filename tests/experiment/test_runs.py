"""Running experiments: records, interleaving, resuming, and what happens when a case cannot run."""

import os
import signal
import sqlite3
import subprocess
import time

import numpy as np
import pytest
from experiment_files import TINY, records, run
from support import BUILD, ROOT, SANITIZED, VECBENCH, vecbench

MOCK = BUILD / "tests" / "plugins" / "mock.so"
FILES = TINY[: TINY.index("datasets")] + "engines: flat\ndatasets: {base: b.npy, query: q.npy}\n"


@pytest.fixture
def out(tmp_path):
    rng = np.random.default_rng(4)
    np.save(tmp_path / "b.npy", rng.normal(size=(300, 6)).astype("f4"))
    np.save(tmp_path / "q.npy", rng.normal(size=(40, 6)).astype("f4"))
    return tmp_path / "out"


def test_engines_take_turns_on_the_same_vectors(tmp_path, out):
    text = TINY.replace("rounds: 2", "rounds: 3") + "  - {engine: flat-int8, label: <b>small</b>}\n"
    assert "Cases: 2 ok" in run(tmp_path, text).stdout
    order = [(record["pass"], record["engine"][4:]) for record in records(out, "pass")]
    assert order == [(0, ""), (0, "-int8"), (1, "-int8"), (1, ""), (2, ""), (2, "-int8")]
    exact, rough = records(out, "case")
    assert exact["dataset"] == rough["dataset"]
    assert (exact["dataset"]["kind"], exact["dataset"]["rows"]) == ("gaussian", 500)
    assert exact["summary"]["recall"] == 1 and rough["label"] == "<b>small</b>"
    assert exact["spread"]["basis"] == "passes" and exact["spread"]["qps"]["n"] == 3
    (run_record,) = records(out, "run")
    assert run_record["experiment"]["text"] == text and exact["run"] == run_record["id"]
    assert {record["case"] for record in records(out, "samples")} == {exact["id"], rough["id"]}
    assert "<svg" in (out / "report.html").read_text()


def test_a_finished_run_measures_nothing_again(tmp_path, out):
    run(tmp_path, FILES)
    cases, passes = records(out, "case"), records(out, "pass")
    os.utime(tmp_path / "b.npy")
    assert "1 of 1 cases are already done" in run(tmp_path, FILES + "# a remark").stderr
    assert (records(out, "case"), records(out, "pass")) == (cases, passes)


def change_base(folder):
    stamp = (folder / "b.npy").stat()
    np.save(folder / "b.npy", -np.load(folder / "b.npy"))
    os.utime(folder / "b.npy", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


CHANGES = {
    "base": change_base,
    "queries": lambda folder: np.save(folder / "q.npy", np.ones((40, 6), "f4")),
    "attributes": lambda folder: np.save(folder / "a.npy", np.arange(300) % 3),
    "key": lambda folder: {"options": ["--with", "k=5"]},
    "instructions": lambda folder: {"env": {"VECBENCH_ISA": "scalar"}},
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_changed_input_is_measured_again(tmp_path, out, what):
    np.save(tmp_path / "a.npy", np.arange(300) % 2)
    text = FILES + "filter: c1 = 0\nattributes: a.npy\n"
    run(tmp_path, text)
    (old,) = records(out, "case")
    change = CHANGES[what](tmp_path) or {}
    run(tmp_path, text, *change.get("options", []), env=change.get("env"))
    (new,) = records(out, "case")
    assert new["id"] != old["id"] and new["summary"]["recall"] == 1
    assert records(out, "case", "earlier.jsonl") == [old]


def test_cases_that_were_set_aside_come_back(tmp_path, out):
    run(tmp_path, FILES, "--with", "k=1,2")
    cases, samples = records(out, "case"), records(out, "samples")
    run(tmp_path, FILES, "--with", "k=2")
    assert records(out, "case") == cases[1:]
    run(tmp_path, FILES, "--with", "k=1,2")
    assert records(out, "case") == cases and len(records(out, "samples")) == len(samples)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(tmp_path, out, stop):
    text = TINY.replace("rounds: 2", "rounds: 4\nk: [1, 2, 3]\nrate: 1000\nqueries: 40")
    (tmp_path / "x.yaml").write_text(text)
    words = [VECBENCH, "run", "x.yaml", "-o", "out"]
    with subprocess.Popen(words, cwd=tmp_path, start_new_session=True) as process:
        while not (out / "results.jsonl").exists() or len(records(out, "pass")) < 4:
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        assert "another run" in vecbench(*words[1:], cwd=tmp_path, status=1).stderr
        os.killpg(process.pid, stop)
        process.send_signal(signal.SIGCONT)
    before = records(out, "pass")
    assert len(before) < 12
    with open(out / "results.jsonl", "a") as file:
        file.write('{"format": 1, "record": "pass", "sta')
    assert "cut short" in run(tmp_path, text).stderr
    assert records(out, "pass")[: len(before)] == before and len(records(out, "pass")) == 12
    assert [(case["k"], case["status"], len(case["rounds"])) for case in records(out, "case")] == [
        (k, "ok", 4) for k in (1, 2, 3)
    ]
    assert len({record["id"] for record in records(out, "run")}) == 1


def test_what_cannot_run_is_unsupported_and_is_tried_next_time(tmp_path, out):
    text = TINY.replace("500", "[500, 1000G]") + "  - {engine: flat-int8, metric: hamming}\n"
    assert "Cases: 4 unsupported" in run(tmp_path, text, "--memory", "1K").stdout
    assert "Cases: 1 ok, 3 unsupported" in run(tmp_path, text).stdout
    last = {(case["engine"], case["dataset"]["rows"]): case for case in records(out, "case")}
    assert "of memory" in last["flat", 10**12]["reason"] and last["flat", 500]["status"] == "ok"


def test_a_longer_timeout_repeats_only_what_ran_out_of_time(tmp_path, out):
    text = TINY + f"  - {{engine: {MOCK}, passes: 1, set: {{build-delay: 300ms}}}}\n"
    run(tmp_path, text, "--engine", "flat")
    kept = records(out, "pass")
    for _ in range(2):
        assert "1 ok, 1 timeout" in run(tmp_path, text + "timeout: 50ms", status=1).stderr
    assert len(records(out, "pass")) == len(kept) + 1
    assert "Cases: 2 ok" in run(tmp_path, text + "timeout: 1m").stdout
    assert [one for one in records(out, "pass") if one["engine"] == "flat"] == kept


def test_a_build_time_is_not_reused_under_other_library_settings(tmp_path, out):
    def is_built(**env):
        run(tmp_path, TINY.replace("flat", "graph"), env={"VECBENCH_CACHE": "cache", **env})
        return not records(out, "pass")[0]["build"]["cached"]

    assert is_built() and is_built(OMP_WAIT_POLICY="passive")
    (out / "results.jsonl").unlink()
    assert not is_built(OMP_WAIT_POLICY="passive")


def test_a_graphs_width_is_not_tuned_below_k(tmp_path, out):
    run(tmp_path, TINY.replace("- flat", "- {engine: graph, recall: 0.1, k: 20}"))
    assert records(out, "case")[0]["params"]["itopk_size"] == 20


def test_bad_data_fails_its_own_cases_only(tmp_path, out):
    np.save(tmp_path / "bad.npy", np.full((300, 6), np.nan, "f4"))
    result = run(tmp_path, FILES.replace("b.npy", "[bad.npy, b.npy]"), status=1)
    assert "1 ok, 1 failed" in result.stderr and "bad.npy: row 0" in result.stdout
    assert (out / "report.html").exists()


def test_held_out_queries_leave_the_base(tmp_path, out):
    cache = tmp_path / "cache"
    (cache / "data").mkdir(parents=True)
    (cache / "data" / ".vecbench-killed.part").touch()
    run(tmp_path, FILES.replace("query: q.npy", "hold-out: 30"), env={"VECBENCH_CACHE": str(cache)})
    base, queries = (np.load(*cache.glob(f"data/*-{part}.npy")) for part in ("base", "query"))
    assert (len(base), len(queries)) == (270, 30) and len(os.listdir(cache / "data")) == 2
    assert sorted([*base.tolist(), *queries.tolist()]) == sorted(
        np.load(tmp_path / "b.npy").tolist()
    )


def test_choose_recommends_what_meets_the_limits(tmp_path):
    vecbench("data", "generate", tmp_path / "v.npy", "--rows", 900, "--dim", 256)
    words = ["choose", "v.npy", "--time", "30s", "--interpreter", "false", "--recall", 0.9]
    no_systems = {"VECBENCH_SYSTEMS": str(tmp_path)}
    told = vecbench(*words, "--memory", "500K", cwd=tmp_path, env=no_systems).stdout
    assert "flat: its index is too large" in told and "90 rows held out" in told
    assert "openviking" not in told and "pgvector" not in told
    vecbench(
        "run", "vecbench-choice/choice.yaml", "-o", "again", "--with", "time=20ms", cwd=tmp_path
    )
    (case,) = records(tmp_path / "again", "case")
    assert f"Recommended: {case['engine']}" in told
    assert case["summary"]["recall"] > 0.85 and case["build"]["index_bytes"] <= 500 * 1024
    refused = vecbench(*words, "--memory", "1K", cwd=tmp_path, status=1)
    assert "no engine meets" in refused.stderr
    latin = (tmp_path / "v.npy").rename(tmp_path / "caf\udce9.npy")
    assert "holds only UTF-8" in vecbench("choose", latin, cwd=tmp_path, status=1).stderr


@pytest.mark.peers
def test_a_sweep_builds_each_index_once(tmp_path, out):
    changes = "base=b.npy query=q.npy centroid=2,4 nprobe=1,4 k=10 threads=1 time=20ms"
    options = [word for change in changes.split() for word in ("--with", change)]
    vecbench("run", ROOT / "experiments/ivfflat.yaml", "-o", out, *options, cwd=tmp_path)
    builds = {(c["params"]["key"], c["build"]["seconds"]) for c in records(out, "case")}
    assert sorted(key for key, _ in builds) == ["IVF2,Flat", "IVF4,Flat"]
    assert all(p["build"]["seconds"] is None for p in records(out, "pass") if p["pass"])
    vecbench("report", out, "-o", tmp_path / "t.sqlite", "--schema", "faiss-suite")
    database = sqlite3.connect(tmp_path / "t.sqlite")
    (table,) = database.execute("select name from sqlite_master").fetchone()
    rows = database.execute(f"select centroid, nprobe, recall_avg = 1 from {table} order by 1, 2")
    assert rows.fetchall() == [(2, 1, 0), (2, 4, 1), (4, 1, 0), (4, 4, 1)]


@pytest.mark.peers
@pytest.mark.skipif(SANITIZED, reason="too slow")
def test_the_demo_needs_only_the_program(tmp_path):
    alone = tmp_path / "bin" / "vecbench"
    alone.parent.mkdir()
    alone.write_bytes(VECBENCH.read_bytes())
    alone.chmod(0o755)
    subprocess.run([alone, "demo"], cwd=tmp_path, check=True)
    cases = records(tmp_path / "vecbench-demo", "case")
    assert {case["status"] for case in cases} == {"ok"}
    assert len({case["dataset"]["rows"] for case in cases}) == 3
    assert "<svg" in (tmp_path / "vecbench-demo" / "report.html").read_text()

    (tmp_path / "x.yaml").write_text(TINY + "  - {engine: hnswlib, set: {M: 8}}\n")
    subprocess.run([alone, "run", "x.yaml", "-o", "out"], cwd=tmp_path, check=True)
    statuses = {case["engine"]: case["status"] for case in records(tmp_path / "out", "case")}
    assert statuses == {"flat": "ok", "hnswlib": "unsupported"}


def test_short_rounds_go_on_through_the_queries_from_pass_to_pass(tmp_path):
    mock = f"{{engine: {MOCK}, set: {{delay: 5ms, log: log.txt}}}}"
    data = "{generate: uniform, rows: 100, dim: 2, query-rows: 900}"
    run(
        tmp_path,
        f"{{metric: l2, cache: cache, time: 0.2, passes: 2, datasets: {data}, engines: {mock}}}",
    )
    [case] = records(tmp_path / "out", "case")
    calls = [line.split() for line in (tmp_path / "log.txt").read_text().splitlines()]
    asked = {float(call[-1]) for call in calls if call[0] == "call"}
    [queries] = (tmp_path / "cache/data").glob("*-query.npy")
    first = np.load(queries)[: case["summary"]["queries"], 0]
    assert case["queries"]["distinct"] == len(first)
    assert {float(f"{value:g}") for value in first} <= asked
