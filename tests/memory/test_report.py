"""The three scoreboards in a report."""

import csv
import json
import re
import shutil
import sqlite3

import pytest
from fake_endpoint import Fault
from memory.models import SAMPLES, endpoint, memory, question_in, save_lines
from support import ROOT, vecbench

STORED = ROOT / "tests/stored"
TITLES = ["Index performance", "Memory quality", "Agent utility"]


def stored_scores():
    return [json.loads(line) for line in (STORED / "scores-1.jsonl").read_text().splitlines()]


def report(folder, suffix, *files, status=0):
    output = folder / f"report.{suffix}"
    result = vecbench("report", *files, "-o", output, status=status)
    return result.stderr if status else output


def rows_of(markdown):
    """Each row of each table, by its headings."""
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.M):
        heads, _, *rows = ([c.strip() for c in row.split("|")[1:-1]] for row in table.splitlines())
        yield from (dict(zip(heads, row, strict=True)) for row in rows)


def test_stored_scores_stand_apart_from_stored_cases(tmp_path):
    files = STORED / "records-1.jsonl", STORED / "scores-1.jsonl"
    parts = re.split(r"^# (.*)\n", report(tmp_path, "md", *files).read_text(), flags=re.M)[3:]
    assert parts[::2] == TITLES
    index, quality, agent = parts[1::2]
    assert "QPS" in index and "NDCG" not in index + agent and "QPS" not in quality + agent
    scores = stored_scores()
    for kind, text, heading, name in [
        ("memory", quality, "NDCG", "ndcg"),
        ("agent", agent, "Success", "success"),
    ]:
        wanted = [f"{r['summary'][name]:.4f}" for r in scores if r["record"] == kind]
        shown = [row[heading] for row in rows_of(text) if heading in row]
        assert shown[: len(wanted)] == wanted and len(set(wanted)) > 1
        table = sqlite3.connect(report(tmp_path, "sqlite", *files)).execute(
            f"SELECT json FROM {kind}"
        )
        assert [json.loads(row[0]) for row in table] == [r for r in scores if r["record"] == kind]
    assert "Memory quality" not in report(tmp_path, "html", files[0]).read_text()


def test_scores_alone(tmp_path):
    path = STORED / "scores-1.jsonl"
    assert "vecbench run" in report(tmp_path, "html", path).read_text()
    assert "only scores" in report(tmp_path, "csv", path, status=1)
    assert "no case records" in vecbench("compare", path, path, status=None).stderr


@pytest.mark.parametrize("kind, score", [("memory", "ndcg"), ("agent", "success")])
def test_scores_as_csv(tmp_path, kind, score):
    scores = [record for record in stored_scores() if record["record"] == kind]
    scores[-1] |= {"label": '=1+1, "a"\nb', "by_type": {"=x": {"only_here": True}}}
    files = STORED / "records-1.jsonl", save_lines(tmp_path / "scores.jsonl", scores)
    with report(tmp_path, "csv", *files, "--table", kind).open(newline="") as file:
        rows = list(csv.DictReader(file))
    wanted = [record["summary"][score] for record in scores]
    assert [float(row[f"summary_{score}"]) for row in rows] == pytest.approx(wanted, rel=1e-14)
    assert [row["by_type_=x_only_here"] for row in rows] == [""] * (len(scores) - 1) + ["1"]
    assert rows[-1]["label"] == "'" + scores[-1]["label"]
    assert f"no {kind} records" in report(tmp_path, "csv", files[0], "--table", kind, status=1)
    assert "memory or agent" in report(tmp_path, "md", *files, "--table", kind, status=2)


def test_scores_are_never_left_out_in_silence(tmp_path):
    both = tmp_path / "both.jsonl"
    both.write_text("".join((STORED / f"{n}-1.jsonl").read_text() for n in ("records", "scores")))
    told = f"{len([r for r in stored_scores() if r['record'] != 'run'])} scores of memory"
    assert told in vecbench("report", both, "-o", tmp_path / "both.csv").stderr
    assert told in vecbench("compare", both, both, status=None).stderr
    assert told not in vecbench("report", both, "-o", tmp_path / "both.md").stderr


def test_two_machines_scores_both_stand(tmp_path):
    record = stored_scores()[1]
    path = save_lines(tmp_path / "two.jsonl", [record, record | {"hardware": "another"}])
    assert (
        len([row for row in rows_of(report(tmp_path, "md", path).read_text()) if "p50" in row]) == 2
    )


def test_answers_are_shown_on_the_questions_that_every_size_scored(tmp_path):
    """The filler's long prompt is refused for the one question that is answered wrongly."""
    items = [{"id": "m", "text": "red"}]
    items += [{"question": text, "answer": "red", "type": "t"} for text in ("easy", "hard")]
    (tmp_path / "filler.txt").write_text("padding\n")

    def reader(prompt):
        return (
            "red" if question_in(prompt) == "easy" else Fault(400) if "padding" in prompt else "x"
        )

    with endpoint(reader) as server:
        grown = "--grow=1", "--filler", tmp_path / "filler.txt"
        model = "--endpoint", server.url, "--reader=reader"
        records = memory(save_lines(tmp_path / "own.jsonl", items), tmp_path, *grown, *model)
    assert [record["summary"]["f1"] for record in records] == [0.5, 1]
    text = report(tmp_path, "md", tmp_path).read_text()
    assert [row["F1"] for row in rows_of(text) if "F1" in row] == ["1.0000"] * 4
    assert "could not score: 1" in text


def test_a_guardrail_with_nothing_to_check_says_so(tmp_path):
    dataset = SAMPLES / "longmemeval-v2/haystacks/lme_v2_small.json"
    result = vecbench("memory", dataset, "-o", tmp_path, "--engine=flat-int8", "--json")
    assert "no score to check" in result.stderr


def test_runs_share_a_folder_and_only_equal_setups_a_table(tmp_path):
    for flags in (["--engine=flat-int8"], ["--engine=graph"], ["-k", 1]):
        memory(SAMPLES / "plain.jsonl", tmp_path, *flags)
    rows = rows_of(report(tmp_path, "md", tmp_path).read_text())
    assert [row["Engine"] for row in rows if "p50" in row] == ["flat", "flat-int8", "graph", "flat"]


def test_only_equal_filler_shares_a_table(tmp_path):
    namesake = tmp_path / "filler.txt"
    namesake.write_text("Another passage altogether.\n")
    for filler, sizes in [("filler.txt", "1"), ("filler.txt", "1,2"), (namesake, "1")]:
        memory(SAMPLES / "plain.jsonl", tmp_path, "--filler", SAMPLES / filler, "--grow", sizes)
    rows = rows_of(report(tmp_path, "md", tmp_path).read_text())
    assert [row["Filler"] for row in rows if "p50" in row] == ["", "1", "2", "", "1"]


def test_users_text_stays_text(tmp_path):
    hostile = "<img src=x>|"
    records = stored_scores()
    for record in records[1:]:
        record.update(label=hostile, benchmark=hostile, by_type={hostile: {"questions": 1}})
    path = save_lines(tmp_path / "results.jsonl", records)
    assert "<img" not in report(tmp_path, "html", path).read_text()
    assert not re.search(r"[^\\]<img", report(tmp_path, "md", path).read_text())


@pytest.mark.peers
def test_the_growth_chart_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(report(tmp_path, "html", STORED / "scores-1.jsonl").as_uri())
        assert page.locator(".board > h2").all_inner_texts() == TITLES
        dots = page.locator('svg[aria-label="recall_all"] [data-series="0"] circle')
        heights = [float(dot.get_attribute("cy")) for dot in dots.all()]
        dots.last.hover(force=True)
        told = page.inner_text("#tooltip")
    exact = [r["summary"]["recall_all"] for r in stored_scores()[1:5] if r["label"] == "flat"]
    assert exact[0] > exact[1] and heights[0] < heights[1]
    assert f"recall_all: {exact[1]:.4f}" in told and not faults
