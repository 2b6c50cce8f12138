"""Each limit that the manual states, tried at it and just past it, in 2 GiB and 30 s of CPU time.

What lies at a limit must work, and what lies past it must be refused with a message that names it.
"""

# ruff: noqa: E501

import json
import os
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from layers.servers import FIELDS, SEARCH, UPSERT, Server, query
from support import BUILD, SANITIZED, VECBENCH, run
from vectors import save

pytestmark = [pytest.mark.peers, pytest.mark.skipif(SANITIZED, reason="it maps terabytes")]

# Addresses are what is capped, so those that each thread sets aside are kept few.
CAPPED = ["prlimit", f"--as={2 << 30}", "--cpu=30", f"--stack={256 << 10}", "--nofile=1024"]
FEW_THREADS = {"MALLOC_ARENA_MAX": "2", "OMP_NUM_THREADS": "2"}
BENCH = "bench a.npy a.npy --metric l2 --engine null --rounds 1 --queries 10"
DATASET = "datasets: {generate: uniform, rows: 100, dim: 2}\nmetric: l2\n"


def write(name, text):
    Path(name).write_text(text)
    return name


def flag(name, more=""):
    return lambda n: f"{BENCH} {more} {name} {n}"


def wide(dim):
    return save(Path("wide.fbin"), np.ones((1, dim), "f4"))


def holding(value, dtype):
    rows = save(Path("b.npy"), np.array([[value], [0]], dtype))
    return f"truth {rows} {rows} -k 1 --metric l2 -o out.ivecs"


def npy_header(size):
    header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1)}".ljust(size - 11) + "\n"
    start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
    Path("b.npy").write_bytes(start + header.encode() + bytes(4))
    return "data info b.npy"


def long_line(times):
    """The reader's window doubles, so it may take a line of up to twice the limit."""
    line = "[1, 2".ljust(times * ((256 << 20) + 1) - 3) + "]"
    return f"data convert {write('b.jsonl', line)} out.npy"


def condition(text, table="n\n" + "1\n" * 20):
    words = f"truth a.npy a.npy -k 1 --metric l2 -o out.ivecs --attributes {write('a.csv', table)}"
    return [*words.split(), "--filter", text]


def experiment(text):
    return f"run {write('x.yaml', text)} --dry-run -o out"


def padded(size):
    return experiment(f"{DATASET}engines: flat\n#".ljust(size))


def described(description):
    return experiment(f"{DATASET}engines: flat\ndescription: {description}")


def parameters(count):
    values = json.dumps({"class": "a:B"} | {f"p{i}": 1 for i in range(count - 1)})
    return experiment(f"{DATASET}engines: {{engine: python, set: {values}}}")


def search_parameters(count):
    values = json.dumps({f"p{i}": 1 for i in range(count)})
    return experiment(
        f"{DATASET}engines: {{engine: python, set: {{class: 'a:B'}}, search: {values}}}"
    )


def record(extra="0", size=0):
    start = '{"format":1,"record":"case","status":"failed","layer":"index","engine":"e","x":'
    line = f"{start}{extra}".ljust(size - 1) + "}"
    return f"report {write('r.jsonl', line)} -o out.md"


def nested(depth):
    return "[" * depth + "]" * depth


def operator_cases(count):
    cases = "- &one {op: add, shape: 1, type: F32}\n" + "- *one\n" * (count - 1)
    return f"ops generate all --cases {write('cases.yaml', cases)} -o out"


def rows_of(count, name="b.fvecs"):
    return save(Path(name), np.arange(count, dtype="f4")[:, None])


def graph(name):
    return lambda n: f"{BENCH.replace('null', 'graph')} --set {name}={n}"


def memories(k):
    lines = [json.dumps({"id": i, "text": f"w{i}"}) for i in range(k)]
    text = "\n".join([*lines, '{"question": "w2", "evidence": 2}'])
    return f"memory {write('m.jsonl', text)} --engine flat --lexical-dim 16 -k {k} -o out"


def interleaved(span):
    step = span // 4 + 1
    return (
        f"ops generate add --type F32 --shape 3x2 --strides c={step},{span - 1 - 2 * step} -o out"
    )


# The limit, the command for a value, and words of the refusal.
# fmt: off
LIMITS = {
    "file dimensions": (2**24, lambda n: f"data convert {wide(n)} out.npy", "16777216"),
    "text columns": (2**20, lambda n: f"data convert {write('b.csv', ','.join(['0.5'] * n))} out.npy", "1048576"),
    "text line": (1, long_line, "256 MiB"),
    "npy header": (2**14, npy_header, "header"),
    "truth dimensions": (2**16, lambda n: f"truth {wide(n)} wide.fbin -k 1 --metric l2 -o out.ivecs", "65536"),
    "truth reals": (150, lambda n: holding(float(f"1e{n}"), "f8"), "1e150"),
    "truth integers": (2**32, lambda n: holding(n, "i8"), "2^32"),
    "truth k": (20, lambda n: f"truth a.npy a.npy -k {n} --metric l2 -o out.ivecs", "20"),
    "k": (2**20, lambda n: f"bench {rows_of(n + 1)} {wide(1)} --metric l2 --rounds 1 --queries 1 -k {n}", "1048576"),
    "batch": (2**20, flag("--batch", "-k 1"), "1048576"),
    "threads": (4096, flag("--threads"), "4096"),
    "queries in flight": (2**19, flag("--batch", "-k 1 --threads 4"), "2097152"),
    "queries": (10**7, lambda n: BENCH.replace("queries 10", f"queries {n}"), "10000000"),
    "rounds": (1000, lambda n: BENCH.replace("rounds 1", f"rounds {n}"), "1000"),
    "condition bytes": (2**16, lambda n: condition("n in (" + "1," * 32700 + "1".ljust(n - 65407) + ")"), "65536"),
    "condition depth": (32, lambda n: condition("(" * n + "n = 1" + ")" * n), "32"),
    "table columns": (2**16, lambda n: condition("n = 1", "n" + ",x" * (n - 1) + ("\n1" + ",1" * (n - 1)) * 20), "65536"),
    "table titles": (20, lambda n: condition("n = 1", "title\n" * (n - 1) + "n\n" + "1\n" * 20), "unknown column"),
    "cases": (250_000, lambda n: experiment(f"{DATASET}engines: flat\nseed: 1..{n}"), "250000"),
    "experiment bytes": (4 << 20, padded, "4 MiB"),
    "experiment values": (200_000, lambda n: described([0] * (n - 15)), "200000"),
    "experiment depth": (32, lambda n: described(nested(n)), "32"),
    "parameters": (64, parameters, "64"),
    "search parameters": (64, search_parameters, "64"),
    "generated dimensions": (2**16, lambda n: f"data generate out.npy --rows 2 --dim {n}", "65536"),
    "engine dimensions": (2**16, lambda n: f"bench {wide(n)} wide.fbin -k 1 --metric l2 --engine graph --rounds 1 --queries 1", "65536"),
    "graph degree": (256, graph("graph_degree"), "256"),
    "graph width": (1024, graph("intermediate_graph_degree"), "1024"),
    "graph candidates": (2**16, graph("itopk_size"), "65536"),
    "memories": (10_000, memories, "10000"),
    "interleaved strides": (2**25, interleaved, "33554432"),
    "record bytes": (256 << 20, lambda n: record(size=n), "256 MiB"),
    "record depth": (64, lambda n: record(nested(n - 1)), "64"),
    "tensor axes": (8, lambda n: f"ops generate add --type F32 --shape {'x'.join('2' * n)} -o out", "8"),
    "operator cases": (20_000, operator_cases, "20000"),
}
# fmt: on


@pytest.mark.parametrize("name", LIMITS)
def test_a_command(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(Path("a.npy"), np.arange(40, dtype="f4").reshape(20, 2))
    limit, command, words = LIMITS[name]
    for value in (limit, limit + 1):
        line = command(value)
        line = line.split() if isinstance(line, str) else line
        result = run(*CAPPED, VECBENCH, *line, status=None, env=FEW_THREADS)
        if value == limit:
            assert result.returncode == 0, result.stderr
        else:
            assert result.returncode in (1, 2) and words in result.stderr.replace(",", "")
    for path in tmp_path.glob("*.*"):
        path.unlink()


def sparse(name, rows):
    """Of one zero byte each."""
    header = np.array([rows, 1], "<u4" if rows < 2**32 else "<u8").tobytes()
    Path(name).write_bytes(header)
    os.truncate(name, len(header) + rows)


# To work at these takes minutes, or more memory than the cap.
# fmt: off
TOO_LARGE = {
    "data convert huge.u8bin out-idx3-ubyte": "fewer than 2^32 rows",
    "truth huge.u8bin one.u8bin -k 1 --metric l2 -o out.npy --filter tags:b.spmat,q.spmat": "fewer than 2^32 rows",
    "truth huge.u8bin many.u8bin --radius 1 --metric l2 -o out.rangeres --rows 2G": "rows lie within the radius",
    "ops generate add --type F64 --shape 2147483649 -o out": "limit of 16 GiB",
    "ops generate add --type F64 --shape 2147483648 -o out": "out of memory",
    "data generate out.fbin --rows 1e15 --dim 1": "the disk has",
}
# fmt: on


@pytest.mark.parametrize("command", TOO_LARGE)
def test_what_is_too_large_is_refused_within_the_cap(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    sparse("huge.u8bin", 2**32), sparse("one.u8bin", 1), sparse("many.u8bin", 64)
    words = *CAPPED, f"--as={768 << 20}", VECBENCH, *command.split()
    result = run(*words, status=None, env=FEW_THREADS)
    assert result.returncode in (1, 2) and TOO_LARGE[command] in result.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".u8bin"]


def test_a_graph_is_built_by_the_most_threads(tmp_path):
    """libgomp keeps a note for each on the first thread's stack, so that is left as it usually is."""
    base = save(tmp_path / "b.npy", np.random.default_rng(1).random((2000, 4), "f4"))
    words = BENCH.replace("null", "graph").replace("a.npy", str(base)).split()
    small_stacks = FEW_THREADS | {"OMP_STACKSIZE": "128K"}
    run(*CAPPED[:3], VECBENCH, *words, "--build-threads", 4096, env=small_stacks)


def test_the_largest_top_of_the_drop_in_programs(tmp_path, monkeypatch):
    if not (BUILD / "lib/vecbench/faiss.so").exists():
        pytest.skip("needs the plug-in faiss.so")
    monkeypatch.chdir(tmp_path)
    suite = *CAPPED, VECBENCH, "suite"
    base, queries = rows_of(10**6), rows_of(1, "q.fvecs")
    run(*suite, "groundtruth", "t.ivecs", base, queries, "l2", 10**6, 1, env=FEW_THREADS)
    run(*suite, "index", "build", "i", "Flat", "l2", "", base, 1, env=FEW_THREADS)
    benchmark = *suite, "benchmark", "i", queries, "t.ivecs"
    assert "average=1" in run(*benchmark, 10**6, 50, "/1x1", env=FEW_THREADS).stdout
    assert "1000000" in run(*benchmark, 10**6 + 1, 50, "/1x1", status=1).stderr
    assert "GB of memory" in run(*benchmark, 1, 50, "/200000000x1x1", status=1).stderr


def creation(name="d", fields=1, dim=1):
    listed = [{"FieldName": f"f{i}", "FieldType": "string"} for i in range(fields)]
    listed[0]["IsPrimaryKey"] = True
    listed.append({"FieldName": "v", "FieldType": "vector", "Dim": dim})
    return "/CreateVikingdbCollection", {"CollectionName": name, "Fields": listed}


def operators(count):
    leaves = [{"op": "must", "field": "age", "conds": [1]}] * (count - 1)
    return SEARCH, query(filter={"op": "or", "conds": leaves})


def with_description(text):
    path, body = creation()
    return path, json.dumps(body)[:-1] + f', "Description": {text}}}'


# fmt: off
REQUESTS = {
    "depth": (32, lambda n: with_description(nested(n - 1)), "32"),
    "values": (2**20, lambda n: with_description([0] * (n - 12)), "1048576"),
    "limit": (10_000, lambda n: (SEARCH, query(limit=n)), "10000"),
    "offset": (10_000, lambda n: (SEARCH, query(offset=n)), "10000"),
    "operators": (1024, operators, "1024"),
    "name": (128, lambda n: creation("n" * n), "128"),
    "fields": (64, lambda n: creation(fields=n), "64"),
    "dimensions": (2**16, lambda n: creation(dim=n), "65536"),
    "key": (511, lambda n: (UPSERT, {"collection_name": "c", "fields": [{"name": "k" * n, "v": [0] * 4}]}), "511"),
}
# fmt: on


@pytest.fixture
def server(tmp_path):
    started = Server(tmp_path, env=FEW_THREADS, prefix=CAPPED).create()
    yield started
    started.stop()


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request(server, name):
    limit, request, words = REQUESTS[name]
    assert words in server.send(*request(limit + 1))[1]["message"]
    server.call(*request(limit))


def test_connections(server):
    def answers(connection):
        try:
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            return connection.recv(4096).startswith(b"HTTP/1.1 200")
        except ConnectionError:
            return False

    with ExitStack() as stack:
        address = "127.0.0.1", server.port
        answered = [
            answers(stack.enter_context(socket.create_connection(address, 120))) for _ in range(513)
        ]
    assert sum(answered) in range(510, 513)  # those that made the collection may linger


def test_collections(tmp_path):
    """With no cap on addresses, of which each collection sets aside all that it may ever need."""
    server = Server(tmp_path, prefix=["prlimit", "--cpu=30", f"--data={2 << 30}", "--nofile=1024"])
    try:
        codes = [server.send(*creation(f"c{i}"))[1]["code"] for i in range(101)]
    finally:
        server.stop()
    assert codes == [0] * 100 + [1000001]


def test_a_full_collection_refuses_more_and_keeps_what_it_has(tmp_path):
    server = Server(tmp_path, env=FEW_THREADS, prefix=[*CAPPED, f"--as={512 << 20}"])
    try:
        server.create(fields=[FIELDS[0], FIELDS[1] | {"Dim": 2**16}])
        for stored in range(0, 256, 16):  # an eighth of the cap, at 256 KiB each
            records = [{"name": str(stored + i), "v": [0] * 2**16} for i in range(16)]
            reply = server.send(UPSERT, {"collection_name": "c", "fields": records})[1]
            if reply["code"]:
                break
        assert "an eighth of ulimit -v" in reply["message"] and stored > 200
        assert len(server.search([0] * 2**16, limit=300, output_fields=["name"])) == stored
    finally:
        server.stop()
