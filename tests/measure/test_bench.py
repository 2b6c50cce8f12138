"""What `bench` measures and records when nothing goes wrong."""

import base64
import json
import os
import zlib

import numpy as np
import pytest
from support import real_data, vecbench
from vectors import nearest, save

CPUS = sorted(os.sched_getaffinity(0))


def test_defaults_are_five_rounds_of_ten_thousand_queries(bench):
    record = json.loads(vecbench("bench", *bench.files, "--metric", "l2", "--json").stdout)
    assert (record["record"], record["status"], record["engine"]) == ("case", "ok", "flat")
    assert (record["k"], record["batch"], record["threads"]) == (10, 1, 1)
    assert len(record["rounds"]) == 5 and "short" not in record["flags"]
    assert all(round_["queries"] >= 10_000 for round_ in record["rounds"])
    assert record["queries"]["distinct"] == 600
    assert record["summary"]["recall"] == 1 and record["exact"]
    assert record["build"]["seconds"] > 0 and record["build"]["first_query_us"] > 0
    assert record["build"]["index_bytes"] >= bench.base.nbytes
    info = json.loads(vecbench("data", "info", bench.files[0], "--json").stdout)
    assert record["dataset"]["hash"] == info["hash"]


def test_text_gives_the_main_figures(bench):
    lines = dict(line.split(None, 1) for line in bench.run().stdout.splitlines())
    assert lines["data"] == "base.npy: 1000 x 4 float32, l2, k 10"
    assert lines["recall"] == "1.0000 at 10" and lines["status"] == "ok"
    assert lines["queries"].startswith("400 timed, 200 distinct")
    assert "p99" in lines["latency"] and "service" not in lines


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
@pytest.mark.parametrize("flags", ["--batch 7 --threads 3", "--set screen=off --engine-threads 2"])
def test_flat_is_exact(bench, metric, flags):
    record = bench(f"--engine flat --metric {metric} {flags}")
    assert record["status"] == "ok" and record["summary"]["recall"] == 1


def test_recall_matches_numpy_at_ten_and_a_hundred(bench):
    record = bench("-k 100 --set exact=off --set effort=700 --queries 150 --batch 16 --threads 2")
    found = nearest(bench.base[:700], bench.queries[:150], 100)[0]
    truth = nearest(bench.base, bench.queries[:150], 100)[0]
    for field, k in [("recall", 100), ("recall_at_10", 10)]:
        hits = [len(set(a[:k]) & set(b[:k])) for a, b in zip(found, truth, strict=True)]
        assert record["summary"][field] == pytest.approx(np.mean(hits) / k)


def test_batches_are_full_even_when_queries_are_few(bench):
    bench.use(bench.base, bench.queries[:5])
    record = bench("--batch 8 --queries 64 --rounds 1 --set log=log.txt")
    assert list(bench.logged("call")[-8:, 3]) == [8] * 8
    assert record["summary"]["recall"] == 1 and record["queries"]["distinct"] == 5
    assert "few_queries" in record["flags"]


def test_p11_percentiles_are_those_of_the_raw_samples(bench):
    record = bench("--queries 300 --batch 2 --set delay=50us -o out.jsonl")
    lines = [json.loads(line) for line in (bench.folder / "out.jsonl").read_text().splitlines()]
    assert [line["record"] for line in lines] == ["run", "samples", "samples", "case"]
    assert lines[0]["id"] == record["run"] and lines[0]["machine"]["cpus"] == len(CPUS)
    assert record["engine_info"]["revision"] == "abc123"
    for samples, round_ in zip(lines[1:3], record["rounds"], strict=True):
        us = np.frombuffer(zlib.decompress(base64.b64decode(samples["ns"])), "<u8") / 1000
        assert len(us) == 150 and us.min() >= 50 and samples["case"] == record["id"]
        assert us.sum() <= round_["seconds"] * 1e6
        assert round_["qps"] == pytest.approx(300 / round_["seconds"])
        for percent in (50, 95, 99):
            expected = np.percentile(us, percent, method="inverted_cdf")
            assert round_["latency_us"][f"p{percent}"] == pytest.approx(expected)
    vecbench("report", bench.folder / "out.jsonl", "-o", bench.folder / "out.md")


def test_a_slow_engine_is_cut_to_the_budget_and_says_so(bench):
    result = bench.run("--set delay=2ms --time 0.1 --json")
    record = json.loads(result.stdout)
    assert len(record["rounds"]) == 2 and record["rounds"][0]["queries"] <= 25
    assert "short" in record["flags"] and "raise --time" in result.stderr


def test_p10_the_harness_ceiling_is_reported_and_flagged(bench):
    fast, slow = bench("--engine null --time 1 --rounds 9"), bench("--set delay=1ms --queries 20")
    assert "near_ceiling" in fast["flags"] and "near_ceiling" not in slow["flags"]
    assert slow["harness"]["ceiling_qps"] > 10 * slow["summary"]["qps"]


def test_p13_anonymous_and_file_backed_memory_are_apart(bench):
    size = 64 << 20
    (bench.folder / "index.bin").write_bytes(b"x" * size)
    allocated = bench(f"--set allocate={size}")["memory"]
    mapped = bench(f"--set map=index.bin --set map-bytes={size}")["memory"]
    for memory, used, unused in [(allocated, "anon", "file"), (mapped, "file", "anon")]:
        assert 0.99 * size < memory[f"engine_{used}_bytes"] < 1.5 * size
        assert memory[f"engine_{unused}_bytes"] < size / 4
        assert memory["peak_rss_bytes"] >= memory[f"{used}_bytes"] > size


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_clients_run_on_the_cpus_that_the_record_names(bench):
    record = bench(f"--cpus {CPUS[1]},{CPUS[0]} --numa interleave --set log=log.txt")
    assert record["cpus"] == [CPUS[1]] and record["numa"] == "interleave"
    assert set(bench.logged("call")[:, 1]) == {CPUS[1]}


def test_p14_clients_that_share_a_cpu_are_flagged(bench):
    record = bench(f"--cpus {CPUS[0]} --threads 2 --queries 10K")
    assert record["cpus"] == [CPUS[0]] and record["summary"]["cpu_util"] < 1.1
    assert "cpu_mismatch" in record["flags"]


def test_p14_an_engines_own_workers_are_counted(bench):
    record = bench("--set work=5ms --queries 10 --rounds 1")
    summary = record["summary"]
    assert summary["cpu_util"] * summary["seconds"] >= 10 * 2 * 0.005
    # About 2 on an idle machine. A busy one gives less, and the flag must follow the figure.
    assert ("cpu_mismatch" in record["flags"]) == (not 0.75 <= summary["cpu_util"] <= 1.2)


def test_passes_are_fresh_processes_that_share_a_cached_index(bench):
    flags = "--keep-index --set log=log.txt --set build-delay=50ms --queries 20"
    first = bench(flags + " --passes 3 --rounds 4")
    assert [round_["pass"] for round_ in first["rounds"]] == [0, 0, 1, 2]
    assert first["spread"]["basis"] == "passes" and len(set(bench.logged("call")[:, 0])) == 3
    assert (len(bench.logged("build")), len(bench.logged("load"))) == (1, 2)

    again = bench(flags + " --set fault=chatter")  # a search setting needs no new build
    assert again["build"]["cached"] and again["build"]["seconds"] == first["build"]["seconds"]


@pytest.mark.parametrize("change", ["parameter", "data", "damage"])
def test_a_cached_index_is_not_reused_after_a_change(bench, change):
    flags = "--keep-index --queries 20"
    bench(flags)
    assert bench(flags)["build"]["cached"]
    if change == "parameter":
        flags += " --set allocate=1K"
    elif change == "data":
        bench.use(bench.base[::-1], bench.queries)
    else:
        next(bench.folder.glob("cache/indexes/*.index")).write_text("MOCK")
    record = bench(flags)
    assert not record["build"]["cached"] and record["summary"]["recall"] == 1


def test_truth_is_cached_by_content_and_a_damaged_entry_is_replaced(bench):
    bench()
    (entry,) = bench.folder.glob("cache/truth/*")
    intact, written = entry.read_bytes(), entry.stat().st_mtime_ns
    bench.files[0] = save(bench.folder / "renamed.fvecs", bench.base)
    assert bench()["summary"]["recall"] == 1
    assert list(entry.parent.iterdir()) == [entry] and entry.stat().st_mtime_ns == written
    entry.write_bytes(intact[:-8] + bytes(8))
    assert bench()["summary"]["recall"] == 1 and entry.read_bytes() == intact


def test_a_cache_that_cannot_be_written_only_costs_time(bench):
    (bench.folder / "cache").write_text("a file, not a folder")
    assert bench("--keep-index")["summary"]["recall"] == 1


def test_rows_dtype_and_normalize(bench):
    record = bench("--engine flat --rows 300 --normalize --metric ip")
    assert record["dataset"]["rows"] == 300 and record["dataset"]["normalized"]
    bench.use(bench.base + 500, bench.queries + 500)
    halved = bench("--engine flat --dtype float16")
    assert (halved["status"], halved["dtype"], halved["exact"]) == ("ok", "float16", False)
    assert halved["summary"]["recall"] < 0.9


def test_bytes_reach_an_engine_in_a_type_that_it_takes(bench):
    bench.use(bench.base * 255, bench.queries * 255, np.uint8)
    records = [bench("--engine flat"), bench(), bench("--engine flat --metric hamming")]
    assert [record["dtype"] for record in records] == ["uint8", "float32", "uint8"]
    assert all(record["exact"] and record["summary"]["recall"] == 1 for record in records)


def test_a_name_that_is_not_utf8(bench):
    bench.files[0] = save(bench.folder / os.fsdecode(b"caf\xe9 =\\.npy"), bench.base)
    assert bench()["status"] == "ok"


def test_third_party_truth_is_accepted(bench):
    folder = real_data("vectors/siftsmall")
    bench.files = [folder / "base.fvecs.gz", folder / "query.fvecs"]
    record = bench(f"--engine flat -k 100 --truth {folder / 'groundtruth.ivecs'}")
    assert record["summary"]["recall"] == 1 and record["queries"]["distinct"] == 100


def test_short_rounds_take_the_queries_in_turn(bench):
    flags = f"--time 0.1 --rounds 5 --set delay=5ms --set exact=off --set log={bench.log}"
    record = bench(f"{flags} --set effort=1 --set full-effort=2")  # it sees only the even rows
    size = record["rounds"][0]["queries"]
    assert "short" in record["flags"] and record["queries"]["distinct"] == 5 * size < 600
    asked = np.round(bench.logged("call")[:, -1] * 1000)
    assert set(range(5 * size)) <= set(asked)
    distances = ((bench.queries[: 5 * size, None] - bench.base) ** 2).sum(axis=2)
    found = (np.argsort(distances)[:, :10] % 2 == 0).mean(axis=1)
    assert [r["recall"] for r in record["rounds"]] == pytest.approx(found.reshape(5, -1).mean(1))
    assert record["summary"]["recall"] == pytest.approx(found.mean())
