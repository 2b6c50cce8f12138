"""The openviking engines, on the real package."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from engine_cases import Data
from servers import ALL, SYSTEMS, endless_case, free_port, processes_in, record_of, wait_for
from support import ROOT
from vectors import save

pytestmark = pytest.mark.peers
HERE = Path(__file__).parent
SERVICE = "--layer", "service"
VERSION = (ROOT / "requirements/openviking.txt").read_text().split()[0].replace("==", " ")
KEY = "sk-$HOME-sesame"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(HERE / "offline"))
    monkeypatch.setenv("HOSTS_TRIED", str(log := tmp_path / "hosts"))
    yield
    assert not log.exists(), log.read_text()


@pytest.fixture
def fake_gpu(monkeypatch, offline):
    monkeypatch.setenv("PYTHONPATH", str(HERE / "fake_gpu"), prepend=":")


def int8_recall(data, passing=True):
    """Under l2, if each vector has a scale of its own and lengths are taken before rounding."""

    def rounded(rows):
        scale = abs(rows).max(1, keepdims=True) / 127
        return np.round(rows / scale) * scale

    keys = (data.rows**2).sum(1) - 2 * rounded(data.queries) @ rounded(data.rows).T
    recall = data.recall(np.argsort(np.where(passing, keys, np.inf))[:, :10], passing)
    assert recall < 0.997
    return pytest.approx(recall, abs=0.0011)


def what_ran(record):
    return record["engine_info"]["backend"], record["engine_info"]["device"], record["scanned"]


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
def test_the_index_is_exact(data, metric):
    result = data.run("openviking", "--batch", 3, metric=metric)
    record = json.loads(result.stdout)
    assert what_ran(record) == ("native", "cpu", "float32") and not result.stderr
    assert record["exact"] and record["summary"]["recall"] >= ALL
    assert record["engine_info"]["version"] == VERSION


@pytest.mark.parametrize("layer", ["index", "collection", "service"])
def test_int8_with_a_filter(data, layer):
    settings = ["quant=int8"] if layer == "index" else []
    flags = "--layer", layer, "--threads", 2, *data.filter_flags
    record = data.bench("openviking", *flags, settings=settings, env={"VECBENCH_ISA": "scalar"})
    assert what_ran(record) == ("native", "cpu", "int8") and not record["exact"]
    assert record["summary"]["recall"] == int8_recall(data, data.passing)
    assert record["engine_info"]["instructions"] == "scalar"
    assert record["engine_info"]["version"] == VERSION


@pytest.mark.parametrize("layer", ["index", "collection", "service"])
def test_writes_and_a_restart(data, layer):
    flags = ["--layer", layer, "--change", 150, "--time", 1]
    flags += [] if layer == "index" else ["--write-rate", 5, "--restart"]
    record = data.bench("openviking", *flags, metric="cosine", settings=["quant=float"])
    assert record["exact"] and record["lifecycle"]["recall_after_writes"] >= ALL
    assert layer == "index" or record["lifecycle"]["recall_after_restart"] >= ALL


def test_without_a_gpu(data):
    hidden = {"env": {"CUDA_VISIBLE_DEVICES": ""}}
    record = data.bench("openviking", "--layer", "collection", settings=["backend=auto"], **hidden)
    assert what_ran(record) == ("native", "cpu", "int8")
    record = data.bench("openviking", settings=["backend=cuvs"], status=None, **hidden)
    assert record["status"] == "unsupported" and "cuVS backend requires" in record["reason"]


def test_with_a_gpu(data, fake_gpu):
    flags = "--layer", "collection", *data.filter_flags
    record = data.bench("openviking", *flags, settings=["backend=cuvs"])
    assert what_ran(record) == ("brute_force", "cuda", "float32")
    assert record["exact"] and record["summary"]["recall"] >= ALL
    # So few rows pass that OpenViking prefers the CPU.
    record = data.bench("openviking", *flags, settings=["backend=auto"])
    assert what_ran(record) == ("native", "cpu", "int8")
    assert record["summary"]["recall"] == int8_recall(data, data.passing)


def test_cagra_gets_its_parameters(data, fake_gpu):
    settings = "backend=auto algorithm=cagra gpu_dtype=float16 graph_degree=8 itopk_size=96"
    record = data.bench("openviking", settings=settings.split())
    assert what_ran(record) == ("cagra", "cuda", "float16") and not record["exact"]
    assert record["summary"]["recall"] == pytest.approx(data.recall([range(768)] * 200), abs=0.002)


@pytest.mark.parametrize(
    "layer, setting, complaint",
    [
        ("index", "interpreter=/nowhere/python", "run scripts/systems"),
        ("index", f"interpreter={sys.executable}", "pip install openviking"),
        ("service", f"interpreter={sys.executable}", "No module named"),
        ("index", "itopk_size=64", "need algorithm=cagra"),
        ("collection", "algorithm=cagra", "need backend=cuvs"),
        ("service", "backend=cuvs", "only the native back end"),
    ],
    ids=range(6),
)
def test_refusals(data, layer, setting, complaint):
    assert complaint in data.refusal("openviking", [setting], "--layer", layer)


def test_a_dimension_that_it_cannot_store(data, tmp_path):
    save(tmp_path / "base.fbin", data.rows[:, :15])
    save(tmp_path / "query.fbin", data.queries[:, :15])
    record = Data(data.rows, data.queries, None, tmp_path).bench("openviking", status=None)
    assert record["status"] == "unsupported" and "multiple of 4" in record["reason"]


def test_someone_elses_server_is_left_as_it_was(data, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"

    def call(path, body=None):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url + path, body and json.dumps(body).encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return json.load(reply)
        except OSError:
            return None

    def collections():
        return call("/ListVikingdbCollection")["data"]

    app = "openviking.storage.vectordb.service.server_fastapi:app"
    command = [SYSTEMS / "openviking/bin/uvicorn", app, "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            wait_for(lambda: call("/health"))
            fields = [{"FieldName": "v", "FieldType": "vector", "Dim": 4}]
            call("/CreateVikingdbCollection", {"CollectionName": "vecbench", "Fields": fields})
            record = data.bench("openviking", *SERVICE, settings=[f"url={url}"])
            assert record["summary"]["recall"] == int8_recall(data)
            assert collections() == ["vecbench"]

            # It reports a collection that has gone inside an HTTP 200.
            with endless_case(data, "openviking", "--set", f"url={url}") as case:
                [name] = wait_for(lambda: set(collections()) - {"vecbench"})
                call("/DeleteVikingdbCollection", {"CollectionName": name})
                record = record_of(case)
            assert record["status"] == "failed" and "collection not exist" in record["reason"]
        finally:
            server.kill()


@pytest.mark.parametrize(
    "fault, reason",
    [(signal.SIGKILL, "killed by signal 9"), (signal.SIGSTOP, "timed out|after the limit")],
)
def test_a_server_that_dies_or_stalls_fails_the_case(data, scratch, fault, reason):
    # A stall during the build meets only the case's own limit.
    with endless_case(data, "openviking", "--set=request_timeout=0.3", "--timeout=40") as case:
        wait_for(lambda: list(scratch.glob("**/index_meta.json")))
        time.sleep(1)
        [server] = (pid for pid, line in processes_in(scratch).items() if "uvicorn" in line)
        os.kill(server, fault)
        record = record_of(case)
    assert record["status"] in ("failed", "timeout") and re.search(reason, record["reason"])


@pytest.fixture
def endpoint(data, tmp_path):
    """Settings for a slow embedding endpoint on loopback, which knows each query's vector."""
    vectors = {f'say "${i}" é': query.tolist() for i, query in enumerate(data.queries)}
    (tmp_path / "texts.txt").write_text("\n".join(vectors))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = asked["input"] if isinstance(asked["input"], str) else asked["input"][0]
            vector = vectors.get(text, [1.0] * 16) * (2 if asked["model"] == "wide" else 1)
            time.sleep(0.005)
            self.send_response(200 if self.headers["Authorization"] == f"Bearer {KEY}" else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"index": 0, "embedding": vector}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield [f"embedding_url={url}", "embedding_model=narrow", f"texts={tmp_path}/texts.txt"]
        server.shutdown()


def test_full_retrieval_and_a_restart(data, endpoint):
    flags = *SERVICE, "--restart", "--threads", 2
    result = data.run(
        "openviking-retrieval", *flags, settings=endpoint, env={"OPENAI_API_KEY": KEY}
    )
    record = json.loads(result.stdout)
    assert what_ran(record) == ("native", "cpu", "int8") and KEY not in result.stdout
    assert record["summary"]["recall"] == int8_recall(data)
    assert record["lifecycle"]["recall_after_restart"] > 0.98
    split = record["summary"]["split_us"]
    assert split["embedding"] > 5000 and split["index"] > 0
    assert split["embedding"] + split["index"] < split["server"]
    assert split["server"] < record["summary"]["latency_us"]["mean"]


def test_full_retrieval_with_a_filter_and_a_gpu(data, endpoint, fake_gpu):
    flags, settings = (*SERVICE, *data.filter_flags, "--time", 1), [*endpoint, "backend=cuvs"]
    record = data.bench(
        "openviking-retrieval", *flags, settings=settings, env={"OPENAI_API_KEY": KEY}
    )
    assert what_ran(record) == ("brute_force", "cuda", "float32")
    assert record["summary"]["recall"] >= ALL


def test_a_bad_endpoint_is_found_before_the_build(data, endpoint):
    def refusal(settings, key=KEY):
        return data.refusal("openviking-retrieval", settings, *SERVICE, env={"OPENAI_API_KEY": key})

    assert "HTTP 401" in refusal(endpoint, key="other")
    assert "32 " in refusal([*endpoint, "embedding_model=wide"])
    assert "are all needed" in refusal(endpoint[:2])
