"""Files that earlier releases wrote, which every later one must open. Never write one again."""

import csv
import fnmatch
import gzip
import json
import re
from pathlib import Path

import pytest
from layers.servers import FIELDS, SEARCH, UPSERT, Server, query
from support import ROOT, vecbench

HERE = Path(__file__).parent


def test_the_manual_lists_every_sample():
    listed = re.findall(r"`(\S+)` \|$", (ROOT / "docs/stored.md").read_text(), re.MULTILINE)
    samples = {path.name for path in HERE.glob("*-[0-9]*")}
    matches = [fnmatch.filter(samples, pattern) for pattern in listed]
    assert all(matches) and samples == {name for names in matches for name in names}


def test_records_1(tmp_path):
    path = HERE / "records-1.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert {record["record"] for record in records} == {"run", "samples", "pass", "case"}
    cases = {(r["engine"], r["layer"], r["status"]): r for r in records if r["record"] == "case"}
    for suffix in ("csv", "html", "md", "sqlite"):
        assert not vecbench("report", path, "-o", tmp_path / f"report.{suffix}").stderr
    rows = list(csv.DictReader((tmp_path / "report.csv").read_text().splitlines()))
    assert len(rows) == len(cases) == 5
    for row in rows:
        summary = cases[row["engine"], row["layer"], row["status"]].get("summary") or {}
        for name in ("qps", "recall"):
            cell = row[f"summary_{name}"]
            assert (float(cell) if cell else None) == pytest.approx(summary.get(name))
    assert json.loads(vecbench("compare", path, path, "--json").stdout)["compared"] >= 3


def test_records_1_stay_when_a_later_release_runs_in_their_folder(tmp_path):
    old = (HERE / "records-1.jsonl").read_text()
    (tmp_path / "results.jsonl").write_text(old)
    (tmp_path / "new.yaml").write_text(
        "{metric: l2, queries: 8, rounds: 1, engines: flat,"
        " datasets: {generate: uniform, rows: 20, dim: 2, query-rows: 8}}"
    )
    vecbench("run", tmp_path / "new.yaml", "-o", tmp_path)
    kept = "".join(path.read_text() for path in tmp_path.glob("*.jsonl"))
    assert set(old.splitlines()) <= set(kept.splitlines())


def test_collection_1(tmp_path):
    for name, keys in [("c", "text"), ("n", "number")]:
        stored = gzip.decompress((HERE / f"collection-1-{keys}-keys.mdb.gz").read_bytes())
        (tmp_path / f"{name}.collection").mkdir()
        (tmp_path / f"{name}.collection/data.mdb").write_bytes(stored)
    server = Server(tmp_path)
    try:
        assert server.call("/GetVikingdbCollection?CollectionName=c")["Fields"] == FIELDS
        hits = server.search([1, 0, 0, 0])
        assert [hit["score"] for hit in hits] == pytest.approx([1, 0.6])  # cosines
        assert [hit["fields"] for hit in hits] == [
            {
                "name": "first",
                "v": [1, 0, 0, 0],
                "age": -7,
                "weight": 0.25,
                "new": True,
                "uri": "/a/b",
            },
            {"name": "zwölf", "v": [3, 4, 0, 0]},
        ]
        index = {"CollectionName": "n", "IndexName": "i", "VectorIndex": {}}
        server.call("/CreateVikingdbIndex", index)
        server.call(UPSERT, {"collection_name": "n", "fields": [{"id": 1, "v": [4]}]})
        hits = server.call(SEARCH, {**query([2]), "collection_name": "n"})["data"]
        assert [(hit["id"], hit["score"]) for hit in hits] == [(-2, 10), (1, 8)]
    finally:
        server.stop()


def test_operator_cases_1():
    told = vecbench("ops", "test", HERE / "operator-cases-1.gguf", "--json").stdout
    [case] = [r for r in map(json.loads, told.splitlines()) if r["record"] == "case"]
    assert (case["status"], case["dtype"]) == ("ok", "float16")
    assert case["operator"]["shape"] == "a [2, 3] strides [6, 1], b [2, 3], c [2, 3]"
