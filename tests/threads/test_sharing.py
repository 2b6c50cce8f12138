"""Many connections to a server, and what they hold in common."""

import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from layers.servers import SEARCH, Server, query
from support import BUILD, SANITIZED

RECORDS = [{"name": str(i), "v": [i, 1, 0, 0], "age": i % 2} for i in range(300)]
FILTERED = query(filter={"op": "must", "field": "age", "conds": [1]}, limit=1)


@pytest.fixture
def stack():
    with ExitStack() as held:
        yield held


def connect(stack, server):
    return stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port, timeout=120)))


def ask(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body and json.dumps(body).encode())
    return json.load(connection.getresponse())


def nearest(connection, body):
    return [hit["id"] for hit in ask(connection, SEARCH, body)["data"]["data"]]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer must be the first library")
@pytest.mark.parametrize("engine", ["flat", "graph"])
def test_the_searches_of_64_connections_share_no_mutex_or_count(tmp_path, stack, engine):
    counter = tmp_path / "handoffs"
    counter.write_bytes(bytes(8))
    env = {"LD_PRELOAD": str(BUILD / "tests/libhandoffs.so"), "HANDOFFS": str(counter)}
    server = Server(tmp_path / "served", "--engine", engine, "--set", "write_policy=lazy", env=env)
    stack.callback(server.stop)
    server.create().upsert(RECORDS)
    connections = [connect(stack, server) for _ in range(64)]

    def handoffs(visit):
        before = int.from_bytes(counter.read_bytes(), "little")
        for connection in connections:
            visit(connection)
        return int.from_bytes(counter.read_bytes(), "little") - before

    def search(connection):
        assert nearest(connection, query(limit=1)) + nearest(connection, FILTERED) == ["0", "1"]

    assert handoffs(search) >= 64  # the first finds the collection
    assert min(handoffs(search) for _ in range(2)) == 0  # a closed connection may be reaped in one


@pytest.mark.threads
def test_an_open_connection_neither_keeps_nor_sees_a_deleted_collection(tmp_path, stack):
    server = Server(tmp_path)
    stack.callback(server.stop)
    server.create().upsert(RECORDS)
    connection = connect(stack, server)
    maps = Path(f"/proc/{server.process.pid}/maps")
    assert nearest(connection, FILTERED) == ["1"] and "data.mdb" in maps.read_text()
    server.call("/DeleteVikingdbCollection", {"CollectionName": "c"})
    assert "data.mdb" not in maps.read_text()
    assert ask(connection, SEARCH, FILTERED)["message"] == "there is no collection 'c'"
    server.create().upsert(RECORDS[2:])
    assert nearest(connection, FILTERED) == ["3"]
