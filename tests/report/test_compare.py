import json
import random

import pytest
from experiment_files import TINY, run
from report.made_up import case, save
from support import vecbench


@pytest.fixture
def compare(tmp_path):
    def run(old, new, *flags, status):
        paths = save(tmp_path / "old.jsonl", old), save(tmp_path / "new.jsonl", new)
        return json.loads(vecbench("compare", *paths, "--json", *flags, status=status).stdout)

    return run


def verdicts(result):
    return [row["verdict"] for row in result["cases"]]


def tuned(ef, qps, recall):
    return case("a", qps, recall, params={"ef": ef}, recall_target=0.95, tuning={"parameter": "ef"})


def paced(p99_share):
    return case("a", 100 / p99_share, load={"offered_qps": 50, "arrivals": "even"})


@pytest.mark.parametrize(
    "old, new, verdict, status",
    [
        (case("a", 100), case("a", 85), "slower", 1),
        (case("a", 100), case("a", 96), "same", 0),
        (case("a", 100), case("a", 120), "faster", 0),
        (case("a", 100), case("a", 85, noise=(0.6, 0.8, 1, 1.2, 1.5)), "unclear", 0),
        (case("a", 100, 0.97), case("a", 150, 0.94), "less recall", 1),
        (case("a", 100), case("a", 100, status="wrong", reason="missed a row"), "broken", 1),
        (case("a", 100, status="failed", reason="crashed"), case("a", 100), "fixed", 0),
        (case("a", 100), case("a", 50, engine_info={"version": "2"}), "slower", 1),
        (tuned(20, 100, 0.97), tuned(40, 50, 0.955), "slower", 1),
        (tuned(20, 100, 0.97), tuned(16, 101, 0.955), "same", 0),
        (paced(1), paced(2), "slower", 1),
        (case("a", 100, params={"M": 8}), case("a", 50, params={"M": 8, "new": 1}), "slower", 1),
    ],
)
def test_verdicts(compare, old, new, verdict, status):
    assert verdicts(compare([old], [new], status=status)) == [verdict]


def test_other_parameters_make_another_case(compare):
    old, new = ([case("a", 100, params={"M": m})] for m in (8, 16))
    assert verdicts(compare(old, new, status=1)) == ["missing", "added"]


def test_a_case_that_can_no_longer_start_is_broken(tmp_path):
    text = TINY + "  - {engine: graph, recall: 0.5, filter: uniform:50%, normalize: on}\n"
    run(tmp_path, text)
    (tmp_path / "out").rename(tmp_path / "old")
    run(tmp_path, text, "--memory", "1K")
    told = vecbench("compare", "old", "out", "--json", cwd=tmp_path, status=1).stdout
    assert verdicts(json.loads(told)) == ["broken", "broken"]


def test_the_threshold(compare):
    result = compare([case("a", 100)], [case("a", 85)], "--threshold", "0.2", status=0)
    assert result["cases"][0]["speed"] == pytest.approx(0.85)


@pytest.mark.parametrize(
    "difference, label",
    [({"hardware": "B"}, "different hardware"), ({"data": {"hash": "x"}}, "different data")],
)
def test_other_hardware_or_data_is_labelled_and_not_judged(compare, difference, label):
    old = [case("a", 100), case("b", 100, rows=5), case("gone", 1)]
    result = compare(old, [case("a", 50, **difference), case("b", 100, rows=5)], status=0)
    assert verdicts(result) == ["incomparable", "same", "missing"]
    assert label in result["cases"][0]["text"]


def test_comparing_nothing_is_no_success(compare):
    assert compare([case("a", 100)], [case("b", 100)], status=1)["compared"] == 0
    assert (
        compare([case("a", 100, noise=[1])], [case("a", 50, noise=[1])], status=1)["compared"] == 0
    )


def test_rounds_of_one_process_are_not_taken_at_their_word(compare):
    def alone(qps):
        record = case("a", qps, noise=(0.999, 1, 1.001, 1, 1))
        for round_ in record["rounds"]:
            del round_["pass"]
        return record

    assert "one process" in compare([alone(100)], [alone(92)], status=0)["cases"][0]["text"]
    repeated = [[alone(qps + i / 10) for i in range(5)] for qps in (100, 92)]
    assert verdicts(compare(*repeated, status=1)) == ["slower"]


def test_many_noisy_cases_raise_no_false_alarm_and_hide_no_slowdown(compare):
    choose = random.Random(1)

    def run(slowed=None):
        noises = [[choose.lognormvariate(0, 0.05) for _ in range(10)] for _ in range(200)]
        return [case(f"e{i}", 70 if i == slowed else 100, noise=n) for i, n in enumerate(noises)]

    compare(run(), run(), status=0)
    result = compare(run(), run(slowed=7), status=1)
    assert result["regressions"] == 1 and verdicts(result)[7] == "slower"
