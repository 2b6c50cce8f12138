"""Reading records, whole or damaged, and writing each format."""

import csv
import json
import math
import random
import sqlite3
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from report.made_up import case, filtered, line, save, whole_study
from support import vecbench

SUFFIXES = [".html", ".md", ".csv", ".sqlite"]
MARKUP = "=1+1 </script><img src=x onerror=alert(1)> \"|' [a](b) **c** `d` &lt; http://e.invalid"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def flatten(value, name=""):
    if not isinstance(value, dict) or name == "params":
        return {name: value}
    return {
        column: leaf
        for key, member in value.items()
        for column, leaf in flatten(member, f"{name}_{key}".lstrip("_")).items()
    }


def test_csv_and_sqlite_hold_the_records_values(export):
    records = whole_study()
    database = sqlite3.connect(export(records, ".sqlite"))
    database.row_factory = sqlite3.Row
    stored = database.execute("SELECT * FROM cases").fetchall()
    assert database.execute("SELECT name FROM runs").fetchone()[0] == "study"
    for record, text, row in zip(
        records[1:], rows_of(export(records, ".csv")), stored, strict=True
    ):
        assert json.loads(row["json"]) == record
        expected = flatten(record)
        for column, cell in text.items():
            value = expected.get(column)
            if value is None:
                assert (cell, row[column]) == ("", None), column
            elif isinstance(value, dict):
                assert json.loads(cell) == json.loads(row[column]) == value
            elif isinstance(value, str):
                assert cell == row[column] == value
            else:
                assert row[column] == value and math.isclose(float(cell), value, rel_tol=1e-14)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def study_named(name):
    run = {"format": 1, "record": "run", "id": "r", "name": name, "experiment": {"text": name}}
    shared = {"data": {"name": name}, "hardware": name, "params": {name: name}, "flags": [name]}
    failed = case("f", 1, status="failed", reason=name, **shared)
    return [run, case(name, 100, **shared), case("b", 900, 0.99, scanned=name, **shared), failed]


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_markup_stays_text(export, suffix):
    def page(name):
        text = export(study_named(name), suffix).read_text()
        return Page(MarkdownIt().enable("table").render(text) if suffix == ".md" else text)

    plain, marked = page("PLAIN"), page(MARKUP)
    assert marked.tags == plain.tags
    assert marked.text.count(MARKUP) == plain.text.count("PLAIN") > 8


@pytest.mark.parametrize("name", [MARKUP, "+1", "-1", "@SUM(1)", "\t=1", " =1", "\r=1"])
def test_formulas_stay_text(export, name):
    assert rows_of(export([case(name, 1)], ".csv"))[0]["engine"] == "'" + name
    database = sqlite3.connect(export([case(name, 1)], ".sqlite"))
    assert database.execute("SELECT engine FROM cases").fetchall() == [(name,)]


def sweep_case(key, **params):
    record = case("faiss", 2000, 0.9, params={"key": key, **params}, k=100, batch=8, threads=2)
    record["summary"].update(
        cpu_util=1.9, query_recall={"min": 0.2, "p99": 0.4, "p999": 0.3, "max": 1.0}
    )
    record["memory"]["index_rss_bytes"] = 25 * 2**20 - 1
    return record


@pytest.mark.parametrize(
    "table, key, params, columns",
    [
        ("ivfflat", "IVF1024,Flat", {"nprobe": 32}, {"centroid": 1024, "nprobe": 32}),
        ("ivfpq", "IVF64,PQ32", {"nprobe": 8}, {"centroid": 64, "code": 32, "nprobe": 8}),
        (
            "hnsw",
            "HNSW16",
            {"efSearch": 8, "efConstruction": 24},
            {"M": 16, "efConstruction": 24, "efSearch": 8},
        ),
    ],
)
def test_the_faiss_suites_table(export, table, key, params, columns):
    records = [sweep_case(key, **params), case("flat", 1)]
    database = sqlite3.connect(export(records, ".sqlite", "--schema", "faiss-suite"))
    integers = {**columns, "top": 100, "batch_size": 8, "thread_count": 2}
    reals = {"qps": 2000, "cpu_util": 1.9, "mem_r_bw": None, "mem_w_bw": None, "mem_size": 24}
    figures = ["best", "worst", "avg", "P99", "P999"]
    reals.update(zip(["latency_" + f for f in figures], [250, 2000, 525, 1000, 1500], strict=True))
    reals.update(zip(["recall_" + f for f in figures], [1, 0.2, 0.9, 0.4, 0.3], strict=True))
    declared = [row[1:3] for row in database.execute(f"PRAGMA table_info({table})")]
    assert declared == [(c, "INTEGER") for c in integers] + [(c, "REAL") for c in reals]
    rows = database.execute(f"SELECT * FROM {table}").fetchall()
    assert rows == [(*integers.values(), *reals.values())]


def test_the_faiss_suites_table_takes_a_name_and_one_data_set(export, tmp_path):
    records = [sweep_case("HNSW8"), sweep_case("HNSW16")]
    flags = ["--schema", "faiss-suite", "--table", 'my "runs"; --']
    output = export(records, ".sqlite", *flags)
    names = sqlite3.connect(output).execute("SELECT name FROM sqlite_master").fetchall()
    assert names == [(flags[-1],)]
    records[1]["dataset"]["name"] = "other"
    mixed = save(tmp_path / "mixed.jsonl", records)
    assert "no column to tell" in vecbench("report", mixed, "-o", output, *flags, status=1).stderr


def test_a_torn_record_is_skipped_and_reported(tmp_path):
    path, output = tmp_path / "results.jsonl", tmp_path / "r.html"
    path.write_text(line(case("a", 1)) + line(case("b", 2))[:-2])
    message = "skipped 1 record cut short by an interruption (line 2)"
    assert message in vecbench("report", tmp_path, "-o", output).stderr
    assert message in output.read_text() and "1 case " in output.read_text()


@pytest.mark.parametrize("after", ["", "\n" + line(case("b", 1))], ids=["last", "earlier"])
def test_a_pass_torn_just_after_a_brace_is_reported(tmp_path, after):
    torn = '{"format":1,"record":"pass","run":"r","id":"x","params":{}'
    (tmp_path / "results.jsonl").write_text(line(case("a", 1)) + torn + after)
    assert "(line 2)" in vecbench("report", tmp_path, "-o", tmp_path / "r.csv").stderr


def test_the_passes_of_an_interrupted_case_are_merged(export):
    def passes(name, speeds):
        shared = {"record": "pass", "run": "r", "id": name, "passes": 5}
        return [case(name, qps, noise=[1], **shared, **{"pass": i}) for i, qps in enumerate(speeds)]

    records = passes("done", [1] * 5) + passes("cut", [100, 102, 101]) * 2
    records.append(case("done", 7, run="r", id="done"))
    done, cut = rows_of(export(records, ".csv"))
    assert (done["summary_qps"], done["flags"]) == ("7", "")
    assert (cut["summary_qps"], cut["spread_qps_n"], cut["flags"]) == ("101", "3", '["incomplete"]')


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n  "),
        lambda text: text + "\0" * 100,
        lambda text: text + '{"format":1,"record":"future","status":7}',
        lambda text: "\n".join(
            json.dumps(json.loads(s), sort_keys=True) for s in text.splitlines()
        ),
    ],
)
def test_other_spellings_give_the_same_report(export, tmp_path, respell):
    clean = export(whole_study(), ".md").read_bytes()
    path = tmp_path / "results.jsonl"
    path.write_bytes(respell(path.read_text()).encode())
    vecbench("report", path, "-o", tmp_path / "other.MD")
    assert (tmp_path / "other.MD").read_bytes() == clean


@pytest.mark.parametrize(
    "second_line, message",
    [
        ("hello", "line 2: not a record"),
        ('{"format":1,"record":"case",}', "line 2: not a record"),
        ('{"format":1,"record":"case","k":1,"k":2}', "duplicate object key"),
        ('{"a":1}', "line 2: not a vecbench record"),
        ('{"format":2,"record":"case"}', "format 2 needs a newer vecbench"),
        ('{"format":1,"record":"case","status":"ok","layer":"index"}', "has no 'engine'"),
        (line(case("a", 1, summary={"qps": "fast"})), "line 2: 'summary.qps' has the wrong type"),
        ('{"format":1,"record":"case","x":' + "[" * 99 + "]" * 99 + "}", "more than 64 deep"),
    ],
    ids=range(8),
)
def test_damage_is_named_and_the_old_report_kept(tmp_path, second_line, message):
    path, output = tmp_path / "bad.jsonl", tmp_path / "r.html"
    path.write_text(line(case("a", 1)) + second_line)
    output.write_text("old")
    stderr = vecbench("report", path, "-o", output, status=1).stderr
    assert "bad.jsonl" in stderr and message in stderr
    assert output.read_text() == "old"


def test_bad_requests(tmp_path):
    records, page = save(tmp_path / "r.csv", [case("a", 1)]), tmp_path / "r.html"
    for arguments, status, message in [
        ([records, "-o", tmp_path / "r.pdf"], 2, "ends in .html"),
        ([records, "-o", records], 2, "also an input"),
        ([records, "-o", page, "--schema", "faiss-suite"], 2, "writes a .sqlite"),
        ([records, "-o", tmp_path / "r.db", "--schema", "faiss-suite"], 1, "no case fits"),
        ([tmp_path, "-o", page], 1, "results.jsonl: cannot read: No such file"),
        ([save(tmp_path / "empty.jsonl", []), "-o", page], 1, "no case records"),
    ]:
        assert message in vecbench("report", *arguments, status=status).stderr


@pytest.mark.parametrize("seed", range(8))
def test_missing_and_absurd_values_never_crash(export, seed):
    choose = random.Random(seed)

    def spoil(value):
        if isinstance(value, dict):
            return {key: spoil(v) for key, v in value.items() if choose.random() > 0.04}
        if isinstance(value, int | float) and not isinstance(value, bool) and choose.random() < 0.1:
            return choose.choice([0, None, 10**17, 1e300, 1e-300])
        return value

    records = [*whole_study()[1:], case("a", 1, filter=filtered("uniform", 0))]
    required = {"format": 1, "record": "case", "status": "ok", "layer": "index"}
    records = [{**spoil(r), **required, "engine": r["engine"]} for r in records]
    for suffix in SUFFIXES:
        output = export(records, suffix)
    assert sqlite3.connect(output).execute("SELECT count(*) FROM cases").fetchone()[0] == len(
        records
    )
    results = output.with_name("results.jsonl")
    assert "0 regressions" in vecbench("compare", results, results).stdout
