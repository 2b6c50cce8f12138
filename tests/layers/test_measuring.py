"""`bench` above the index layer, on the reference stack."""

import itertools
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from layers.servers import DELETE, SEARCH, UPSERT, GoBetween
from support import SANITIZED, VECBENCH

LAYERS = ["collection", "service"]
DONE = 200, {"code": 0}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("flags", ["--metric ip", "--metric cosine --filter uniform:3% -k 50"])
def test_an_exact_engine_stays_exact(bench, layer, flags):
    record = bench(f"--engine flat --layer {layer} --threads 3 --set concurrency=batch {flags}")
    summary = record["summary"]
    assert (record["layer"], record["exact"], summary["recall"]) == (layer, True, 1)
    assert 0 < summary["split_us"]["index"] < summary["latency_us"]["mean"]


@pytest.mark.parametrize("layer", LAYERS)
def test_tuning_reaches_through_to_the_index(bench, layer):
    flags = "--set exact=off --recall 0.5 --tune effort"
    tuned = bench(f"{flags} --layer {layer}")
    assert tuned["tuning"]["value"] == bench(flags)["tuning"]["value"] < 1000


def test_a_wrong_index_is_still_caught(bench):
    record = bench("--layer service --set fault=ignore-filter --filter uniform:5%", status=1)
    assert record["status"] == "wrong"


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory is larger")
def test_memory_is_the_servers(bench, serve):
    record = bench("--layer service --set allocate=100M")
    assert 100 << 20 < record["memory"]["anon_bytes"] < 130 << 20
    theirs = bench(f"--engine flat --layer service --set url={serve().url}")
    assert set(theirs["memory"].values()) == {None}


@pytest.mark.parametrize("layer", LAYERS)
def test_serialised_requests_are_detected(bench, layer):
    def measured(policy):
        flags = f"--layer {layer} --threads 4 --queries 24 --set delay=10ms"
        return bench(f"{flags} --set concurrency={policy}")["concurrency"]

    assert measured("parallel")["serialised"] is False
    locked = measured("lock")
    assert locked["overlap"] <= 1 and locked["serialised"] is not False
    assert locked["serialised"] or locked["overlap"] < 0.75 or len(os.sched_getaffinity(0)) == 1


@pytest.mark.parametrize("layer", LAYERS)
def test_a_rebuild_is_timed_where_it_is_paid_and_nowhere_else(bench, layer):
    flags = f"--layer {layer} --change 2% --rounds 1 --set build-delay=200ms"
    lazy = bench(f"{flags} --set write_policy=lazy --restart")
    figures = lazy["lifecycle"]
    assert figures["changed_rows"] == 20
    assert figures["next_query_seconds"] > 0.2 and figures["rebuild_seconds"] > 0.2
    assert figures["recall_after_writes"] == figures["recall_after_restart"] == 1
    assert figures["peak_rss_bytes"] > 0 and figures["reload_seconds"] > 0
    assert lazy["summary"]["queries"] == 200 and lazy["build"]["seconds"] > 0.2


@pytest.mark.parametrize("policy, builds", [("lazy", 4), ("delta", 1)])
def test_only_lazy_builds_after_each_write(bench, policy, builds):
    bench(f"--layer collection --change 1 --rounds 3 --set write_policy={policy} --set log=log.txt")
    assert len(bench.logged("build")) == builds


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.threads
def test_a_mixed_load_with_merges_leaves_exact_answers(bench, layer):
    flags = f"--engine flat --layer {layer} --threads 2 --write-rate 50 --change 300 --time 0.2s"
    figures = bench(f"{flags} --restart")["lifecycle"]
    assert 0 < figures["mixed"]["achieved_write_rate"] <= 50 and figures["mixed"]["qps"] > 0
    assert figures["recall_after_writes"] == figures["recall_after_restart"] == 1


@pytest.mark.parametrize(
    "flags",
    ["--layer collection", "--layer service", "--layer service --write-rate 20 --time 0.1s"],
)
def test_the_peak_covers_a_merge_in_the_background(bench, flags):
    record = bench(f"{flags} --change 300 --rounds 1 --set allocate=30M --set build-delay=200ms")
    assert record["lifecycle"]["peak_rss_bytes"] > 55 << 20


@pytest.mark.skipif(SANITIZED, reason="the sanitizer keeps what is freed")
def test_clients_that_wait_in_a_batch_keep_no_old_index(bench):
    policies = "--set write_policy=lazy --set concurrency=batch --set allocate=40M --set delay=2ms"
    record = bench(f"--layer collection --threads 32 --write-rate 100 --time 1s {policies}")
    assert record["lifecycle"]["peak_rss_bytes"] < 8 * 40 << 20


def test_duplicates_in_the_base_do_not_hide_a_write(bench):
    bench.use(np.tile(bench.base[:300], (3, 1)), bench.queries)
    record = bench("--engine flat --layer collection --change 1 -k 1")
    assert record["lifecycle"]["recall_after_writes"] == 1


def test_a_lazy_rebuild_has_every_cpu(bench):
    flags = "--layer collection --set write_policy=lazy --write-rate 20 --time 0.1s --restart"
    bench(f"{flags} --set log=log.txt")
    assert set(bench.logged("build")[:, 1]) == {len(os.sched_getaffinity(0))}


def test_a_graph_takes_writes_as_a_bare_index(bench):
    assert bench("--engine graph --change 10%")["lifecycle"]["recall_after_writes"] > 0.9


@pytest.mark.parametrize(
    "flags, status, words",
    [
        ("--change 0", 2, "not a count of rows"),
        ("--change 101%", 2, "not a count of rows"),
        ("--write-rate 1 --rate 5", 2, "closed loop"),
        ("--set write_policy=lasy --layer collection", 2, "lazy"),
        ("--layer service --set texts=a.txt", 2, "needs embedding_url"),
        ("--layer collection --change 1001", 1, "fewer rows"),
        ("--restart", 1, "needs the layer"),
        ("--layer service --batch 2", 1, "batch must be 1"),
        ("--layer collection --change 1 --filter uniform:1%", 1, "without a filter"),
    ],
)
def test_what_cannot_be_measured_is_refused(bench, flags, status, words):
    assert words in bench.run(flags, status=status).stderr


def test_a_users_server_keeps_what_it_had_and_gains_nothing(bench, serve):
    server = serve("--set", "screen=off").create()
    server.upsert([{"name": "mine", "v": [1] * 4}])
    flags = f"--engine flat --layer service --set url={server.url}"
    assert "but the case is" in bench.run(flags, status=2).stderr
    assert bench(f"{flags} --set screen=off --change 5")["lifecycle"]["recall_after_writes"] == 1
    assert "started itself" in bench(f"{flags} --set screen=off --restart", status=1)["reason"]
    assert server.call("/ListVikingdbCollection") == ["c"] and len(server.search()) == 1


@pytest.mark.parametrize("refused", ["/CreateVikingdbCollection", "/DeleteVikingdbCollection"])
def test_a_collection_that_cannot_be_dropped_is_named(bench, serve, refused):
    server, busy = serve(), (200, {"code": 5, "message": "busy"})
    with GoBetween(server, lambda path, _: busy if path == refused else None) as between:
        flags = f"--engine flat --layer service --set url={between.url} --queries 40"
        told = bench.run(flags, status=None).stderr
    left = server.call("/ListVikingdbCollection")
    assert len(left) == told.count("is left behind") == ("Delete" in refused)
    assert all(f"{name} at {between.url}" in told and "busy" in told for name in left)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_failed_merge_fails_the_case(bench, layer):
    record = bench(f"--layer {layer} --set fault=error-in-rebuild --change 300", status=1)
    assert "merge failed" in record["reason"] and "on fire" in record["reason"]


def test_our_own_server_is_not_recorded_as_openviking(bench, serve):
    flags = f"--engine openviking --layer service --set url={serve().url}"
    assert "is vecbench's own server" in bench.run(flags, status=2).stderr


def test_the_token_is_sent_and_not_recorded(bench, serve):
    token = {"VECBENCH_TOKEN": "sesame"}
    flags = f"--engine flat --layer service --set url={serve(env=token).url}"
    assert "401" in bench(flags, status=1)["reason"]
    bench(f"{flags} -o records.jsonl", env=token)
    assert "sesame" not in (bench.folder / "records.jsonl").read_text()


def through(bench, serve, meddle, flags="", **options):
    with GoBetween(serve(), meddle) as between:
        words = f"--engine flat --layer service --set url={between.url} --queries 40 {flags}"
        return bench(words, **options)


def is_query(body, *numbers):
    return round(json.loads(body)["dense_vector"][0] * 1000) in numbers


@pytest.mark.threads
def test_failed_requests_are_counted_and_keep_their_latency(bench, serve):
    def meddle(path, body):
        if path == SEARCH and is_query(body, 7):
            return 200, {"code": 1000004, "message": "inside a 200"}
        if path == SEARCH and is_query(body, 9):
            return 503, {}
        if path == SEARCH and is_query(body, 3):
            time.sleep(3)

    summary = through(bench, serve, meddle, "--rounds 1 --set request_timeout=1s")["summary"]
    assert (summary["errors"], summary["timeouts"], summary["recall"]) == (3, 1, 1)
    assert summary["latency_us"]["max"] > 0.99e6
    assert summary["qps"] == pytest.approx(37 / summary["seconds"])


def test_requests_that_fail_beside_writes_flag_the_case(bench, serve):
    upserts, searches = [], itertools.count()

    def meddle(path, _):
        if path == UPSERT:
            upserts.append(path)
        if path == SEARCH and len(upserts) > 1 and next(searches) == 0:
            return 200, {"code": 5, "message": "busy"}

    record = through(bench, serve, meddle, "--write-rate 2 --time 1s")
    assert "errors" in record["flags"] and "busy" in record["last_error"]


@pytest.mark.parametrize("status", [200, 401])
def test_a_token_that_the_server_quotes_is_not_recorded(bench, status):
    with GoBetween(None, lambda *_: (status, {"code": 7, "message": "sesame is wrong"})) as server:
        flags = f"--engine flat --layer service --set url={server.url}"
        record = bench(flags, status=1, env={"VECBENCH_TOKEN": "sesame"})
    assert "*** is wrong" in record["reason"] and "sesame" not in json.dumps(record)


@pytest.mark.parametrize("stalls, words", [(False, "error 5: no more"), (True, "timed out")])
def test_a_server_that_refuses_or_stalls_fails_the_case(bench, serve, stalls, words):
    count, over = itertools.count(), threading.Event()

    def meddle(path, _):
        if path == SEARCH and next(count) > 20:
            over.wait(60 * stalls)
            return 200, {"code": 5, "message": "no more"}

    flags = "--set request_timeout=100ms" if stalls else ""
    record = through(bench, serve, meddle, flags, status=1)
    over.set()
    assert record["status"] == "failed" and words in record["reason"]


def test_an_ignored_delete_is_a_wrong_answer(bench, serve):
    record = through(bench, serve, lambda path, _: path == DELETE and DONE, "--change 1", status=1)
    assert record["status"] == "wrong" and "still found" in record["reason"]


def test_rows_that_were_dropped_from_a_write_are_missed(bench, serve):
    server = serve()

    def keep_only_the_first(path, body):
        request = json.loads(body or "{}")
        if path == UPSERT and len(request["fields"]) == 500:
            return server.send(path, {**request, "fields": request["fields"][:1]})

    record = through(bench, lambda: server, keep_only_the_first, "--change 500", status=1)
    assert record["status"] == "wrong" and "after the writes" in record["reason"]


def test_a_write_that_shows_late_is_waited_for(bench, serve):
    server = serve()

    def delay(path, body):
        if path == DELETE:
            threading.Timer(0.2, server.send, [path, body]).start()
            return DONE

    record = through(bench, lambda: server, delay, "--change 1 --rounds 1")
    assert record["lifecycle"]["next_query_seconds"] > 0.1


def servers_in(folder):
    def mentions(path):
        try:
            return f"--data\0{folder}" in path.read_text()
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if mentions(path)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_server_that_dies_fails_the_case(bench):
    record = bench("--layer service --set fault=killed", status=1)
    assert record["status"] == "failed" and "server was killed by signal 9" in record["reason"]
    assert not servers_in(bench.scratch)


def test_killing_vecbench_leaves_no_server_and_no_data(bench):
    words = bench.words("--layer service --set delay=1s --set log=log.txt")
    with subprocess.Popen([VECBENCH, *map(str, words)], cwd=bench.folder) as process:
        wait_until(bench.log.exists)
        assert servers_in(bench.scratch)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not servers_in(bench.scratch) and not list(bench.scratch.iterdir()))


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_full_retrieval_shows_the_embeddings_share(bench, encoding, newline):
    bench.use(bench.base, bench.queries[:10])
    texts = [f'où est "{number}"' for number in range(10)]
    (bench.folder / "q.txt").write_text("\n".join(texts) + "\n", encoding, newline=newline)

    def embed(path, body):
        request = json.loads(body)
        assert (path, request["model"]) == ("/v1/embeddings", "m")
        time.sleep(0.005)
        vector = bench.queries[texts.index(request["input"][0])]
        return 200, {"data": [{"index": 0, "embedding": np.float64(vector).tolist()}]}

    with GoBetween(None, embed) as endpoint:
        flags = f"--set embedding_url={endpoint.url}/v1 --set embedding_model=m --set texts=q.txt"
        summary = bench(f"--engine flat --layer service {flags}")["summary"]
    assert summary["recall"] == 1
    assert 5000 < summary["split_us"]["embedding"] < summary["latency_us"]["mean"]


def test_a_failed_embedding_leaves_neither_its_time_nor_its_key(bench):
    bench.use(bench.base, bench.queries[:10])
    (bench.folder / "q.txt").write_text("\n".join("0123456789"))

    def embed(_, body):
        number = int(json.loads(body)["input"][0])
        if number == 4:
            time.sleep(0.3)
            return 429, {"error": {"message": "slow down, sk-sesame"}}
        return 200, {"data": [{"embedding": np.float64(bench.queries[number]).tolist()}]}

    with GoBetween(None, embed) as endpoint:
        flags = f"--set embedding_url={endpoint.url} --set embedding_model=m --set texts=q.txt"
        flags += " --engine flat --layer service --rounds 1"
        record = bench(flags, env={"OPENAI_API_KEY": "sk-sesame"})
    summary = record["summary"]
    assert 9 * summary["split_us"]["embedding"] < 10 * summary["latency_us"]["mean"] - 0.3e6
    assert "slow down, ***" in record["last_error"]


@pytest.mark.threads
@pytest.mark.parametrize(
    "flags",
    [
        "--engine graph --batch 7 --filter uniform:30%",
        "--engine flat --rate 2000 --arrivals poisson",
        "--engine graph --layer collection --set concurrency=batch --write-rate 50 --change 100",
        "--engine graph --layer collection --set write_policy=lazy --write-rate 10",
    ],
)
def test_several_clients_answer_as_well_as_one(bench, flags):
    record = bench(f"{flags} --threads 3 --queries 100 --time 0.2")
    assert record["summary"]["recall"] > 0.99
