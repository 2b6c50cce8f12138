"""What the measuring commands really write, against the schema, the manual and NumPy."""

import base64
import csv
import json
import re
import zlib

import jsonschema
import numpy
import pytest
from support import ROOT, vecbench

SCHEMA = json.loads((ROOT / "docs/records.schema.json").read_text())
EXPERIMENT = """
metric: cosine
queries: 200
rounds: 3
datasets: [{generate: embedding, rows: [500, 2K], dim: 16, query-rows: 400}]
engines:
  - {engine: flat, filter: [none, skewed:10%]}
  - {engine: flat, set: {screen: off}, k: [10, 20]}
  - {engine: flat, rate: [20K, 4e4]}
  - {engine: flat-int8, recall: 0.5}
  - {engine: flat, metric: hamming}
"""


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "experiment.yaml").write_text(EXPERIMENT)
    vecbench("run", folder / "experiment.yaml", "-o", folder)
    return folder


@pytest.fixture(scope="module")
def records(folder):
    return parse((folder / "results.jsonl").read_text())


def closed(schema):
    """The schema, refusing any field that it does not list."""
    definitions = json.loads(json.dumps(schema["$defs"]))
    pending = list(definitions.values())
    for definition in pending:
        if "properties" in definition:
            definition["additionalProperties"] = False
            pending += definition["properties"].values()
        pending += [definition["items"]] if "items" in definition else []
    return jsonschema.Draft202012Validator({**schema, "$defs": definitions})


def test_a_runs_records_fit_the_schema(records):
    assert {record["record"] for record in records} == {"run", "case", "pass", "samples"}
    validator = closed(SCHEMA)
    for record in records:
        validator.validate(record)


def test_a_single_cases_records_fit_the_schema(tmp_path):
    base, query, output = tmp_path / "b.fbin", tmp_path / "q.fbin", tmp_path / "r.jsonl"
    shape = ["--rows", 300, "--dim", 8, "--queries", query, "--query-rows", 50]
    vecbench("data", "generate", base, *shape)
    flags = ["--metric", "l2", "--time", "50ms", "--p99-limit", "1s", "-o", output, "--json"]
    printed = vecbench("bench", base, query, *flags).stdout
    for record in parse(printed + output.read_text()):
        closed(SCHEMA).validate(record)


@pytest.mark.parametrize(
    "fault", [{"status": "fine"}, {"k": "10"}, {"summary": {"recall": 1.5}}, {"format": 2}], ids=str
)
def test_the_schema_refuses_faults(records, fault):
    case = next(record for record in records if record["record"] == "case")
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid({**case, **fault})


def test_the_manual_names_every_field():
    named = set(re.findall(r"[`\"](\w+)[`\"]", (ROOT / "docs/records.md").read_text()))
    fields = set()
    json.loads(
        json.dumps(SCHEMA), object_hook=lambda o: fields.update(o.get("properties", ())) or o
    )
    assert len(fields) > 100 and fields - named == set()


def test_the_samples_give_back_each_rounds_percentiles(records):
    passes = {(r["id"], r["pass"]): r for r in records if r["record"] == "pass"}
    samples = [record for record in records if record["record"] == "samples"]
    assert {record["kind"] for record in samples} == {"latency", "service"}
    for record in samples:
        ns = numpy.frombuffer(zlib.decompress(base64.b64decode(record["ns"])), "<u8")
        stored = passes[record["case"], record["pass"]]["rounds"][record["round"]]
        assert len(ns) == record["count"]
        for percent in (50, 95, 99):
            expected = numpy.percentile(ns, percent, method="inverted_cdf") / 1000
            assert stored[record["kind"] + "_us"][f"p{percent}"] == pytest.approx(expected)


def test_passes_alone_give_the_same_figures(folder, records, tmp_path):
    lines = (folder / "results.jsonl").read_text().splitlines(keepends=True)
    timed = {record["id"] for record in records if record.get("summary")}
    kept = [s for s, r in zip(lines, records, strict=True) if r["record"] != "case"]
    (tmp_path / "results.jsonl").write_text("".join(kept))

    def figures(results):
        vecbench("report", results, "-o", tmp_path / "r.csv")
        with (tmp_path / "r.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["id"] in timed]
        return {row["id"]: float(row["spread_qps_high"]) for row in rows}

    assert figures(tmp_path) == pytest.approx(figures(folder))


def test_a_run_fills_every_chart(folder):
    charts = (folder / "report.html").read_text().split('<article class="chart"')[1:]
    assert ["<circle" in chart for chart in charts] == [True] * 6


@pytest.mark.parametrize("disturbed, flagged", [(1, False), (2, True)])
def test_cpu_use_is_judged_by_most_passes(records, export, disturbed, flagged):
    passes = [record for record in records if record["record"] == "pass"]
    passes = [record for record in passes if record["id"] == passes[0]["id"]]
    flags = [["cpu_mismatch"]] * disturbed + [[]] * (3 - disturbed)
    text = export([{**p, "flags": f} for p, f in zip(passes, flags, strict=True)], ".csv")
    assert ("cpu_mismatch" in text.read_text()) == flagged


def test_a_report_says_that_its_run_was_interrupted(records, export):
    first = next(record for record in records if record["record"] == "pass")
    assert "interrupted with 1 of these" in export([first], ".md").read_text()
