"""Engines that crash, hang or lie, and input that must be refused."""

import json
import os
import select
import shutil
import subprocess
import time

import numpy as np
import pytest
from support import VECBENCH, vecbench
from vectors import nearest, save


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        ("crash", "failed", "crashed while asking the first query: Aborted"),
        ("crash-in-build", "failed", "crashed while building the index"),
        ("exit", "failed", "exited with status 0"),
        ("killed", "failed", "lack of memory"),
        ("error", "failed", "mock: the disk is on fire"),
        ("silent-error", "failed", "mock: search failed and gave no reason"),
        ("hang --timeout 0.3", "timeout", "after the limit of 0.3 s"),
        ("hang-in-build --timeout 0.3", "timeout", "still building the index"),
        ("lie", "wrong", "claims to be exact, but misses 200 true neighbours"),
        ("bad-id --set exact=off", "wrong", "200 answers are no row of the base"),
        ("ignore-filter --set exact=off --filter uniform:0.1", "wrong", "fail the filter"),
    ],
)
def test_a_fault_becomes_the_status(bench, fault, status, reason):
    record = bench(f"--set fault={fault}", status=1)
    assert record["status"] == status and reason in record["reason"]
    assert record["engine"] == "mock" and record["dataset"]["rows"] == 1000
    assert (record["summary"] is None) == (status != "wrong")


def test_an_engines_output_stays_out_of_the_results(bench):
    result = bench.run("--set fault=chatter --json")
    assert json.loads(result.stdout)["status"] == "ok" and "chatter" in result.stderr


def test_repeated_ids_earn_nothing_and_are_counted(bench):
    record = bench("--set fault=repeat --set exact=off")
    assert record["summary"]["recall"] == pytest.approx(0.1)
    assert record["queries"]["repeated_ids"] == 200 * 9


def test_ties_and_rounding_are_not_wrong(bench):
    bench.use([[1], [2], [-2], [9]], [[0]])
    tied = bench("-k 2")["summary"]
    assert (tied["recall"], tied["recall_by_id"]) == (1, 0.5)
    bench.use([[4096, 0], [4096, 1]], [[0, 0]])
    rounded = bench("-k 1 --set fault=round")
    assert rounded["status"] == "ok" and rounded["summary"]["recall"] == 0
    assert rounded["queries"]["rounding_misses"] == 1


def test_the_child_dies_with_its_parent(bench):
    words = [VECBENCH, *bench.words(f"--set fault=hang --set log={bench.log}")]
    with subprocess.Popen([str(word) for word in words]) as parent:
        while not (bench.log.exists() and "call" in bench.log.read_text()):
            assert parent.poll() is None
            time.sleep(0.01)
        child = os.pidfd_open(int(bench.logged("build")[0, 0]))
        parent.kill()
    assert select.select([child], [], [], 30)[0]
    os.close(child)


@pytest.mark.parametrize("kind", ["uniform:0.1", "skewed:0.1", "uniform:0.005"])
@pytest.mark.parametrize("engine", ["--engine flat", ""])
def test_a_filter_has_its_own_truth(bench, kind, engine):
    record = bench(f"--filter {kind} {engine}")
    assert record["summary"]["recall"] == 1
    assert record["filter"]["passing_rows"] == 1000 * float(kind.split(":")[1])


def test_each_query_keeps_its_own_tags_through_the_tuning_split(bench):
    def tags(name, of_row):
        rows = len(of_row)
        header = np.array([rows, 7, rows, *range(rows + 1)], "<i8").tobytes()
        body = of_row.astype("<i4").tobytes() + np.ones(rows, "<f4").tobytes()
        (bench.folder / name).write_bytes(header + body)

    tags("base.spmat", np.arange(1000) % 7)
    tags("query.spmat", np.arange(600) % 7)
    flags = "--filter tags:base.spmat,query.spmat"
    record = bench(f"{flags} --recall 1 --set exact=off --threads 2")
    assert record["status"] == "ok" and record["summary"]["recall"] == 1
    assert bench(f"{flags} --set fault=ignore-filter", status=1)["status"] == "wrong"
    assert bench(f"{flags} --batch 2", status=1)["status"] == "unsupported"


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([[2, 3]], "row 0 has id 3, but"),
        ([[2, 0]], "row 0 is not the 2 nearest"),
        ([[2]], "needs 2"),
    ],
)
def test_p07_truth_for_another_base_is_refused(bench, truth, message):
    bench.use([[4], [3], [1], [2]], [[0]])
    save(bench.folder / "right.ivecs", [[2, 1]])
    save(bench.folder / "wrong.ivecs", truth)
    assert bench("-k 2 --rows 3 --truth right.ivecs")["summary"]["recall"] == 1
    result = bench.run("-k 2 --rows 3 --truth wrong.ivecs --json", status=1)
    assert "wrong.ivecs" in result.stderr and message in result.stderr and not result.stdout


def test_the_wrong_row_of_a_truth_is_named(bench):
    truth = nearest(bench.base, bench.queries, 20)[0]
    truth[137] = truth[137][::-1]
    save(bench.folder / "truth.ivecs", truth)
    assert "row 137 is not the 10" in bench.run("-k 20 --truth truth.ivecs", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--engine flta", 2, "did you mean 'flat'"),
        ("--set efort=3", 2, "did you mean 'effort'"),
        ("--set effort", 2, "not NAME=VALUE"),
        ("--set effort=0", 2, "below the minimum"),
        ("--search allocate=1", 2, "shapes the index"),
        ("--recall 95", 2, "above the maximum"),
        ("--tune effort", 2, "give recall too"),
        ("--recall 0.9 --tune effort=9..2", 2, "range such as"),
        ("--recall 0.9 --tune effort=1..5000", 2, "above the maximum"),
        ("--rate 10 --p99-limit 1ms", 2, "not both"),
        ("--arrivals poisson", 2, "give rate"),
        ("--cpus 1023", 2, "CPU 1023"),
        ("--cpus 0,0", 2, "distinct CPUs"),
        ("--numa 63", 2, "numa: '63'"),
        ("--passes 3", 2, "raise --rounds"),
        ("--batch 1M --threads 1000", 2, "at most"),
        ("-o base.npy", 2, ".jsonl"),
        ("-k 1001", 1, "only 1000 rows"),
        ("--rows 1001", 1, "1000"),
        ("--engine flat --dtype uint8", 1, "base.npy: row 0"),
        ("--engine ./absent.so", 1, "absent.so"),
    ],
)
def test_bad_input_gives_a_message_and_no_record(bench, flags, status, message):
    result = bench.run(flags + " --json", status=status)
    assert message in result.stderr and not result.stdout


def test_bad_vectors_are_refused(bench):
    bench.use(bench.base, bench.queries[:, :3])
    assert "queries.npy: has 3 dimensions" in bench.run(status=1).stderr
    bench.base[17, 2] = np.nan
    bench.use(bench.base, bench.base[:5])
    assert "base.npy: row 17" in bench.run(status=1).stderr


@pytest.mark.parametrize(
    "flags",
    ["--metric l1", "--dtype float16", "--change 1", "--engine null --filter uniform:1%"],
)
def test_what_an_engine_cannot_do_is_unsupported(bench, flags):
    record = bench(flags, status=1)
    assert record["status"] == "unsupported" and record["engine"] in record["reason"]


def test_plugins_are_found_by_name_and_checked(bench):
    env = {"VECBENCH_PLUGIN_PATH": f"/absent:{bench.plugins}"}
    assert bench("--engine mock", env=env)["status"] == "ok"
    assert bench(f"--engine {bench.plugins}/mock.so:mock")["status"] == "ok"
    assert "ABI 999" in bench.run("--engine stale", env=env, status=1).stderr
    engines = {
        e["name"]: e for e in json.loads(vecbench("doctor", "--json", env=env).stdout)["engines"]
    }
    assert engines["mock"]["available"] and engines["flat"]["available"]
    assert not engines["stale"]["available"] and "ABI 999" in engines["stale"]["reason"]


def test_a_missing_plugin_says_how_to_get_it(bench):
    alone = bench.folder / "bin" / "vecbench"
    alone.parent.mkdir()
    shutil.copy(VECBENCH, alone)
    words = [str(word) for word in [alone, *bench.words("--engine faiss --json")]]
    record = json.loads(subprocess.run(words, capture_output=True).stdout)
    assert record["status"] == "unsupported" and "scripts/plugins" in record["reason"]


def test_doctor_agrees_with_the_system():
    facts = json.loads(vecbench("doctor", "--json", env={"VECBENCH_ISA": "scalar"}).stdout)
    machine = facts["machine"]
    assert (
        machine["cpus"] == len(os.sched_getaffinity(0)) and machine["kernel"] == os.uname().release
    )
    assert machine["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < machine["available_bytes"] <= machine["memory_bytes"]
    assert [kernel["name"] for kernel in facts["kernels"] if kernel["available"]] == ["scalar"]
    assert all(counter["available"] or counter["reason"] for counter in facts["counters"])
    assert "flat-int8" in vecbench("doctor").stdout
