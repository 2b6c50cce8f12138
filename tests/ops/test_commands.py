"""What `ops test` and infiniop-test print."""

import json
import os
import re
from xml.etree import ElementTree

import jsonschema
import operator_cases as cases
import pytest
from operator_runs import INFINIOP_TEST, PLANTED, addition, check, generate, plant
from support import ROOT, VECBENCH, run, vecbench

RULE = "=" * 37


@pytest.fixture
def gemm(tmp_path):
    return generate(tmp_path, "gemm", *["--shape", "4x5", "--shape", "5x6", "--type", "F32,BF16"])


def test_the_drop_in_prints_as_upstream_does(gemm):
    lines = run(INFINIOP_TEST, gemm, "--cpu", "--warmup", 20, "--run", 1000).stdout.splitlines()
    assert lines[:10] == [
        *(str(gemm), "Found 2 tests", RULE, "Status: PASS", "Description: gemm"),
        "- alpha=1, beta=0",
        "- a: Shape: [4, 5], Strides: [5, 1], Type: F32",
        "- b: Shape: [5, 6], Strides: [6, 1], Type: F32",
        "- c: Shape: [4, 6], Strides: [6, 1], Type: F32",
        "- rtol=1.00e-03, atol=1.50e-03",
    ]
    assert re.fullmatch(
        rf"- backend=builtin .*\n\nTime: [\d.]+ us\n\n{RULE}", "\n".join(lines[10:15])
    )
    assert "- rtol=8.00e-03, atol=1.50e-03" in lines and lines[-1] == "All tests passed"
    failed = run(INFINIOP_TEST, gemm, "--rtol", 0.001, "--atol", 1e-5, status=1).stdout
    assert "Status: WRONG ANSWER" in failed and failed.count("Time: N/A") == 2
    assert re.search(r"Error: \d+ out of 24 values failed. First failed at index", failed)
    assert failed.endswith("1 of 2 tests failed\n")


def test_the_drop_ins_exit_status(tmp_path, gemm):
    path = cases.write(tmp_path / "a.gguf", [addition()] * 256)
    result = run(INFINIOP_TEST, path, "--plugin", PLANTED, env={"PLANTED": "clears"}, status=254)
    assert result.stdout.endswith("256 of 256 tests failed\n")
    assert "--warmup" in run(INFINIOP_TEST, "--help", status=255).stdout
    for words in [[], [gemm, "--run", "many"], [gemm, "--gpu"], [gemm, "--atol", -1]]:
        assert run(INFINIOP_TEST, *words, status=255).stderr


def test_each_case_has_its_figures_and_a_command_that_reruns_it(tmp_path):
    path = generate(tmp_path / "it's here", "gemm", "--shape", "4x5", "--shape", "5x6")
    listing = vecbench("ops", "test", path, "--filter", "gemm bf16", "--cold").stdout
    assert re.search(
        r"PASS .* #2 gemm BF16 a \[4, 5\].*\n +worst error \S+ at c\[\d, \d\]", listing
    )
    assert re.search(r"p50 \S+ us \(min \S+, p95 \S+, max \S+\), \S+ GB/s, \S+ GFLOP/s", listing)
    [command] = re.findall("rerun: (.*)", listing)
    again = run("sh", "-c", command, env={"PATH": f"{VECBENCH.parent}:{os.environ['PATH']}"}).stdout
    assert again.splitlines()[:3] == listing.splitlines()[:3] and "1 passed, 0 failed" in again
    assert "none matches" in vecbench("ops", "test", path, "--filter", "rope", status=1).stderr


def test_times_are_of_single_calls_and_rates_follow_from_them(gemm):
    record = plant("sleeps 2000", gemm, "--case", 0, runs=15, status=0)[0]
    times = record["summary"]["latency_us"]
    assert (
        min(one["latency_us"]["min"] for one in record["rounds"]) >= 2000 and times["p50"] >= 2000
    )
    assert sum(one["queries"] for one in record["rounds"]) == 15
    assert (record["operator"]["flops"], record["operator"]["bytes"]) == (240, 4 * (20 + 30 + 24))
    for one in record["rounds"]:
        assert one["gflop_s"] == pytest.approx(240 / one["latency_us"]["p50"] / 1e3, rel=1e-3)
        assert one["gb_s"] == pytest.approx(296 / one["latency_us"]["p50"] / 1e3, rel=1e-3)


def test_an_output_that_is_read_is_restored_for_each_call(tmp_path):
    path = generate(tmp_path, "gemm", "--shape", "4x5", "--shape", "5x6", "--set", "beta=2")
    assert len(check(path, runs=10)) == 3


def test_report_and_compare_read_the_records(tmp_path, gemm):
    schema = json.loads((ROOT / "docs/records.schema.json").read_text())
    for name, bug in [("old", "none"), ("slow", "sleeps 3000"), ("wrong", "clears")]:
        flags = ["--plugin", PLANTED, "--json"]
        printed = vecbench("ops", "test", gemm, *flags, env={"PLANTED": bug}, status=None).stdout
        (tmp_path / f"{name}.jsonl").write_text(printed)
        for line in printed.splitlines()[:2]:
            jsonschema.validate(json.loads(line), schema)
    old = tmp_path / "old.jsonl"
    vecbench("report", old, "-o", tmp_path / "report.md")
    assert "gemm" in (tmp_path / "report.md").read_text()
    vecbench("compare", old, old)
    for name in ("slow", "wrong"):
        assert "gemm" in vecbench("compare", old, tmp_path / f"{name}.jsonl", status=1).stdout


def test_junit(tmp_path, gemm):
    single = generate(tmp_path, "add", "--shape", 1, "--type", "F32")
    plant("dies error", gemm, single, "--junit", tmp_path / "a.xml", "--atol", 1e-5, "--rtol", 0)
    first, second = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert [first.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert first[0].find("failure") is None and "rerun: " in first[1].find("system-out").text
    assert second[0].find("error").get("message") == "no <luck> & no answer"
    before = gemm.read_bytes()
    vecbench("ops", "test", "--junit", gemm, single, status=2)
    assert gemm.read_bytes() == before
