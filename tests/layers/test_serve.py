"""`vecbench serve` as any HTTP client sees it. Expected answers come from NumPy."""

# ruff: noqa: E501

import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import product

import numpy as np
import pytest
from layers.servers import DELETE, FIELDS, SEARCH, UPSERT, query
from servers import wait_for
from support import BUILD, vecbench

SCORES = {
    "l2": lambda a, b: 1 - np.sum((a - b) ** 2),
    "ip": np.dot,
    "cosine": lambda a, b: a @ b / np.linalg.norm(a) / np.linalg.norm(b),
}
FILTERS = [
    (None, lambda r: True),
    ({"op": "must", "field": "age", "conds": [7, 1, 3]}, lambda r: r["age"] in (1, 3, 7)),
    ({"op": "must_not", "field": "new", "conds": [True]}, lambda r: not r.get("new")),
    ({"op": "range", "field": "weight", "gt": 0.25, "lte": 0.75}, lambda r: 0.25 < r["weight"] <= 0.75),
    ({"op": "range_out", "field": "age", "gte": 2, "lt": 8}, lambda r: not 2 <= r["age"] < 8),
    ({"op": "prefix", "field": "name", "prefix": "é1"}, lambda r: r["name"].startswith("é1")),
    ({"op": "contains", "field": "uri", "substring": "b/"}, lambda r: "b/" in r["uri"]),
    ({"op": "must", "field": "uri", "conds": ["/a"]}, lambda r: r["uri"] != "/ab/c"),
    ({"op": "must", "field": "uri", "conds": ["/a"], "para": "-d=1"}, lambda r: r["uri"] in ("/a", "/a/b")),
]  # fmt: skip
FILTERS += [
    ({"op": op, "conds": [FILTERS[1][0], FILTERS[3][0]]}, lambda r, of=of: of(FILTERS[i][1](r) for i in (1, 3)))
    for op, of in [("and", all), ("or", any)]
]  # fmt: skip


def make_record(random, number):
    record = {
        "name": f'é{number}"\\\n',
        "v": random.standard_normal(4, np.float32).tolist(),
        "age": int(random.integers(10)),
        "weight": int(random.integers(5)) / 4,
        "uri": str(random.choice(["/a", "/a/b", "/a/b/c", "/ab/c"])),
    }
    return record | ({"new": bool(number % 2)} if number % 3 else {})


def check_search(server, model, random, metric, condition, passes):
    vector = random.standard_normal(4, np.float32).astype(float)
    scores = {n: SCORES[metric](vector, np.array(r["v"])) for n, r in model.items() if passes(r)}
    wanted = sorted(scores, key=scores.get, reverse=True)[2:9]
    hits = server.search(vector, limit=7, offset=2, filter=condition)
    assert [hit["id"] for hit in hits] == wanted
    for hit in hits:
        assert hit["score"] == pytest.approx(scores[hit["id"]], abs=1e-5)
        hit["fields"]["v"] = np.float32(hit["fields"]["v"]).tolist()
        assert hit["fields"] == model[hit["id"]]


@pytest.mark.parametrize(
    "policy, metric", [("lazy", "l2"), ("delta", "l2"), ("delta", "ip"), ("delta", "cosine")]
)
def test_random_writes_and_filters_match_a_model_even_across_kill_9(serve, policy, metric):
    random, model = np.random.default_rng(1), {}
    server = serve("--set", f"write_policy={policy}").create(metric)
    for step in range(3 * len(FILTERS)):
        records = [make_record(random, n) for n in random.integers(400, size=50).tolist()]
        assert server.upsert(records) == [record["name"] for record in records]
        model |= {record["name"]: record for record in records}
        gone = [make_record(random, n)["name"] for n in random.integers(400, size=9).tolist()]
        check_search(server, model, random, metric, *FILTERS[step % len(FILTERS)])
        server.delete(gone)
        model = {name: record for name, record in model.items() if name not in gone}
        if step == 20:
            server.process.kill()
            server.process.wait()
            server = serve("--set", f"write_policy={policy}")
        check_search(server, model, random, metric, *FILTERS[step % len(FILTERS)])


@pytest.mark.parametrize("concurrency", ["lock", "parallel", "batch"])
@pytest.mark.threads
def test_each_client_reads_its_own_writes_while_merges_run(serve, concurrency):
    server = serve("--set", f"concurrency={concurrency}").create()

    def client(number):
        for step in range(12):
            place = [number, step, 0, 0]
            server.upsert([{"name": f"{number} {i}", "v": place} for i in range(20)])
            hits = server.search(place, limit=20)
            assert {hit["id"] for hit in hits} == {f"{number} {i}" for i in range(20)}
            assert {hit["score"] for hit in hits} == {1}

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(client, range(6)))


@pytest.mark.threads
def test_rows_written_during_a_merge_are_merged_too(serve, tmp_path):
    log = tmp_path / "log.txt"
    mock = BUILD / "tests/plugins/mock.so"
    server = serve("--engine", mock, "--set", "build-delay=300ms", "--set", f"log={log}").create()
    for part in range(2):
        server.upsert([{"name": f"{part} {i}", "v": [part, i, 0, 0]} for i in range(300)])
    server.call("/vecbench/tune", {"collection_name": "c", "search": {}})
    assert log.read_text().count("build") == 2


@pytest.mark.threads
def test_a_failed_merge_is_told_until_one_succeeds(serve, capfd):
    mock = BUILD / "tests/plugins/mock.so"
    server = serve("--engine", mock, "--set", "fault=error-in-rebuild").create()
    for part, is_healthy in enumerate([True, False, True]):
        server.upsert([{"name": f"{part} {i}", "v": [part, i, 0, 0]} for i in range(300)])
        _, tuned = server.send("/vecbench/tune", {"collection_name": "c", "search": {}})
        health = server.call("/health")
        assert health["status"] == ("healthy" if is_healthy else "degraded")
        for told in (tuned["message"], health.get("reason", ""), capfd.readouterr().err):
            assert ("merge failed" in told and "on fire" in told) != is_healthy
        assert server.search([part, 7, 0, 0])[0]["id"] == f"{part} 7"


def test_a_list_of_folders_matches_by_whole_names_and_depth(serve):
    paths = ["/".join(parts) for n in range(1, 5) for parts in product(["", "a", "ab"], repeat=n)]
    server, random = serve().create(), np.random.default_rng(2)
    server.upsert([{"name": f"={path}", "uri": path, "v": [0] * 4} for path in paths])

    def lies_in(path, folder, depth):
        folder = folder.removesuffix("/")
        below = path[len(folder) :].removesuffix("/").count("/")
        return f"{path}/".startswith(f"{folder}/") and (depth < 0 or below <= depth)

    for depth in [-1, 0, 1, 2] * 10:
        folders = random.choice(paths[:39], 4).tolist()
        condition = {"op": "must", "field": "uri", "conds": folders, "para": f"-d={depth}"}
        found = {hit["id"][1:] for hit in server.search(limit=1000, filter=condition)}
        assert found == {p for p in paths if any(lies_in(p, f, depth) for f in folders)}


def test_a_kill_in_a_stream_of_writes_loses_none_that_was_acknowledged(serve):
    server, acknowledged = serve().create(), 0
    with pytest.raises(Exception, match="(?i)connection|incomplete|broken"):
        while True:
            server.upsert([{"name": f"{acknowledged} {i}", "v": [0] * 4} for i in range(3)])
            acknowledged += 1
            if acknowledged == 5:
                threading.Timer(0.01, server.process.kill).start()
    server.process.wait()
    names = {hit["id"] for hit in serve().search(limit=10000)}
    assert len(names) in (3 * acknowledged, 3 * acknowledged + 3)
    assert names == {f"{n} {i}" for n in range(len(names) // 3) for i in range(3)}


def test_any_spelling_of_a_number_is_stored_as_its_float32(serve):
    spellings = ["0", "-0.0", "1E2", "-1.5e-3", "0.000000000000000000000012345", "16777217"]
    spellings += ["123456789012345678901234567", "1e-45", "1e-400", "0.1" + "0" * 30, "1e+00010"]
    server = serve().create("ip")
    for spelling in spellings:
        text = (
            f'\ufeff{{"collection_name":"c","fields":[{{"name":"a","v":[\r\n{spelling} ,0,0,0]}}]}}'
        )
        server.call(UPSERT, text.encode())
        assert np.float32(server.search()[0]["fields"]["v"][0]) == np.float32(float(spelling))


def upsert(*records):
    return {"collection_name": "c", "fields": [{"name": "fine", "v": [0] * 4}, *records]}


def create(name, fields=FIELDS):
    return "/CreateVikingdbCollection", {"CollectionName": name, "Fields": fields}


def index(**more):
    body = {"CollectionName": "c", "IndexName": "j", "VectorIndex": {}}
    return "/CreateVikingdbIndex", body | more


BAD_REQUESTS = [
    (UPSERT, '{"fields": [{"v": [1,\n2.25, 3]}] x', 422, "line 2, column 12"),
    (SEARCH, '{"dense_vector": [1, 02]}', 422, "malformed JSON"),
    (SEARCH, '{"dense_vector": [1., NaN]}', 422, "malformed JSON"),
    (SEARCH, '{"limit": 1, "limit": 2}', 422, "duplicate"),
    (SEARCH, '{"a": "\\', 422, "malformed JSON"),
    (SEARCH, "", 422, "malformed JSON"),
    (SEARCH, "[]", 422, "must be a JSON object"),
    (SEARCH, "[" * 100_000, 422, "limit of 32"),
    (DELETE, '{"ids": [' + "1," * 2**20, 422, "over 1048576 values"),
    (UPSERT, upsert({"name": "b", "v": [1, 2, 3]}), 200, "record 1: the vector has 3 dimensions, expected 4"),
    (UPSERT, upsert({"name": "b", "v": [1, 2, 3, "4"]}), 200, "not a list of 4 numbers"),
    (UPSERT, upsert({"name": "b", "v": [1, 2, 3, 1e39]}), 200, "row 1"),
    (UPSERT, upsert({"v": [0] * 4}), 200, "'name' is missing"),
    (UPSERT, upsert({"name": "b" * 512, "v": [0] * 4}), 200, "511 bytes"),
    (UPSERT, upsert({"name": "b", "v": [0] * 4, "aeg": 1}), 200, "unknown field 'aeg'"),
    (UPSERT, upsert({"name": "b", "v": [0] * 4, "age": [1]}), 200, "'age' is no int64"),
    (UPSERT, upsert(7), 200, "record 1"),
    (DELETE, {"collection_name": "c", "ids": ["kept", 5]}, 200, "is no string"),
    (DELETE, {"collection_name": "c", "del_all": True}, 200, "unknown key 'del_all'"),
    (SEARCH, query([1, 2]), 200, "2 dimensions, expected 4"),
    (SEARCH, query(limit=10_001), 200, "from 1 to 10000"),
    (SEARCH, query(filtre={}), 200, "did you mean 'filter'"),
    (SEARCH, query(index_name="j"), 200, "no index 'j'"),
    (SEARCH, query(collection_name="d"), 200, "no collection 'd'"),
    (SEARCH, query(output_fields=["x"]), 200, "unknown field 'x'"),
    (SEARCH, query(filter={"op": "and", "conds": [{"op": "near"}]}), 200, "unknown operator 'near'"),
    (SEARCH, query(filter={"op": "must", "field": "x", "conds": [1]}), 200, "unknown field 'x'"),
    (SEARCH, query(filter={"op": "range", "field": "age"}), 200, "needs a bound"),
    (*create("../up"), 200, "letters, digits"),
    (*create("c"), 200, "exists already"),
    (*create("d", FIELDS[1:]), 200, "IsPrimaryKey"),
    (*create("d", [*FIELDS[:2], FIELDS[2] | {"DefaultValue": 1}]), 200, "unknown key 'DefaultValue'"),
    (*index(VectorIndex={"Distanse": "l2"}), 200, "did you mean 'Distance'"),
    (*index(ScalarIndex=["aeg"]), 200, "unknown field 'aeg'"),
    ("/nowhere", None, 404, "no such route"),
    (SEARCH, None, 405, "takes POST"),
]  # fmt: skip


def test_bad_requests_are_explained_and_change_nothing(serve, tmp_path):
    server = serve().create()
    server.upsert([{"name": "kept", "v": [1] * 4}])
    for path, body, status, words in BAD_REQUESTS:
        got, reply = server.send(path, body)
        assert got == status and reply["code"] and words in reply["message"], (reply, words)
    assert [hit["id"] for hit in server.search()] == ["kept"]
    assert [path.name for path in (tmp_path / "served").iterdir()] == ["c.collection"]


def test_the_size_of_a_body_is_limited(serve):
    server = serve().create()
    assert server.send(SEARCH, b"", {"Content-Length": str(2**26 + 1)})[0] == 413
    padded = [json.dumps(query()).encode(), *[b" " * 2**20] * 63]
    assert server.send(SEARCH, iter(padded))[0] == 200
    assert server.send(SEARCH, iter([*padded, b" " * 2**20]))[0] == 413


def announce_body(server, size):
    """Returns the socket, and the first line of the server's answer to the headers alone."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    head = f"POST {SEARCH} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    connection.sendall(f"{head}Content-Length: {size}\r\n\r\n".encode())
    return connection, connection.recv(4096).decode()


@pytest.mark.threads
def test_bodies_and_replies_share_one_limit(serve):
    server = serve().create()
    server.upsert([{"name": f"{i:0400}", "v": [i, 0, 0, 0]} for i in range(200)])
    padded = json.dumps(query()) + " " * 2**20
    uploads = [announce_body(server, 2**26) for _ in range(17)]
    assert [answer.split()[1] for _, answer in uploads] == ["100"] * 16 + ["503"]
    assert "Retry-After: 1" in uploads[-1][1]
    for body in (padded, iter([padded.encode()]), query(limit=200)):
        status, reply = server.send(SEARCH, body)
        assert status == 503 and "1 GiB" in reply["message"]
    assert len(server.search()) == 10
    for connection, _ in uploads:
        connection.close()
    wait_for(lambda: server.send(SEARCH, padded)[0] == 200)
    assert len(server.search(limit=200)) == 200


def test_it_keeps_to_the_rules_of_http(serve):
    server = serve(env={"VECBENCH_TOKEN": "sesame"})
    for method, path, token, status, header, value in [
        ("GET", "/health", "", 401, "WWW-Authenticate", "Bearer"),
        ("GET", SEARCH, "bearer  sesame", 405, "Allow", "POST"),
        ("PUT", "/health", "Bearer sesame", 405, "Allow", "GET, HEAD"),
        ("HEAD", "/health", "Bearer sesame", 200, "Content-Type", "application/json"),
    ]:
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
            connection.request(method, path, headers={"Authorization": token})
            response = connection.getresponse()
            assert (response.status, response.getheader(header)) == (status, value)


def test_floats_come_back_as_they_were_typed(serve):
    server = serve().create("ip")
    server.upsert([{"name": "a", "v": [0.1, -2.5, 1e-7, 300.0], "weight": 0.3}])
    [hit] = server.search([1, 0, 0, 0])
    assert (hit["score"], hit["fields"]["weight"]) == (0.1, 0.3)
    assert hit["fields"]["v"] == [0.1, -2.5, 1e-7, 300.0]


def test_a_creation_that_was_cut_short_does_not_keep_the_server_from_starting(serve, tmp_path):
    serve().create().stop()
    os.truncate(tmp_path / "served/c.collection/data.mdb", 4096)
    assert serve().create().search() == []


def test_a_deleted_collection_stays_deleted(serve, tmp_path):
    server = serve().create()
    server.upsert([{"name": "a", "v": [1] * 4}])
    server.call("/DeleteVikingdbCollection", {"CollectionName": "c"})
    assert not list((tmp_path / "served").iterdir())
    assert server.create().search() == []
    assert server.call("/ListVikingdbCollection") == ["c"]


def test_who_may_ask(serve, tmp_path):
    refused = vecbench(
        "serve", "--host", "0.0.0.0", status=2, cwd=tmp_path, env={"VECBENCH_TOKEN": ""}
    )
    assert "needs a token" in refused.stderr and not list(tmp_path.iterdir())
    server = serve()
    assert server.url.startswith("http://127.0.0.1:")
    assert server.send("/health", headers={"Origin": "http://page.test"})[0] == 403
    assert server.send("/health", headers={"Host": "page.test"})[0] == 403
    second = vecbench("serve", "--data", tmp_path / "served", "--port", 0, status=1)
    assert "another server is using" in second.stderr
    taken = vecbench("serve", "--port", server.port, cwd=tmp_path, status=1)
    assert "already in use" in taken.stderr
    server.stop()
    server = serve(env={"VECBENCH_TOKEN": "sesame"})
    for given, status in [("", 401), ("Bearer sesam", 401), ("Bearer sesame", 200)]:
        assert server.send("/health", headers={"Authorization": given})[0] == status


@pytest.mark.threads
def test_a_collection_can_be_tuned_dropped_and_made_again_while_it_is_in_use(serve):
    server = serve("--engine", "graph").create()
    records = [{"name": str(i), "v": [i, 1, 0, 0]} for i in range(300)]
    tuning = {"collection_name": "c", "search": {"itopk_size": 20}}
    remaking = [("/DeleteVikingdbCollection", {"CollectionName": "c"}), create("c")]
    writing = [index(IndexName="i"), (UPSERT, upsert(*records))]
    roles = [remaking + writing, writing, [("/vecbench/tune", tuning), ("/health", None)]]
    roles += [[(SEARCH, query(filter={"op": "prefix", "field": "name", "prefix": "1"}))] * 3] * 2
    with ThreadPoolExecutor(len(roles)) as pool:
        replies = pool.map(lambda calls: [server.send(*call)[1] for call in calls * 6], roles)
    assert {reply["code"] for some in replies for reply in some} <= {0, 1000003}
    assert len(server.search(limit=1000)) == 301
