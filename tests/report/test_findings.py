"""The sentences that a report opens with."""

import math
import re
import statistics

import pytest
from report.made_up import STEADY, case, filtered, whole_study

SHAKY = (0.7, 0.9, 1.0, 1.1, 1.4)


def test_one_exact_engine_overtakes_another(findings):
    found = findings(whole_study(), "Exact")[0]
    assert found["headline"].startswith("device overtakes scan between 10K and 100K vectors.")
    assert "At 1M vectors, device is 7.69× as fast as scan" in found["headline"]
    assert "At 10K vectors, scan is 3.10× as fast as device" in found["detail"]
    assert "break even near 36K" in found["detail"]  # 10K * 10 ** (ln 3.1 / ln (3.1 * 2.5))


def test_a_ratio_has_welchs_interval(findings):
    headline = findings([case("a", 3000), case("b", 1000)], "Exact")[0]["headline"]
    error = statistics.stdev(map(math.log, STEADY)) * math.sqrt(math.pi / 2 * 2 / 5)
    reach = math.exp(2.306 * error)  # t for 8 degrees of freedom
    assert f"3.00× as fast as b (95% interval {3 / reach:.2f}× to {3 * reach:.2f}×)" in headline


def test_noise_is_no_crossover(findings):
    speeds = {1000: 950, 10_000: 1050}
    records = [case("a", qps, rows=rows, noise=SHAKY) for rows, qps in speeds.items()]
    records += [case("b", 1000, rows=rows, noise=SHAKY) for rows in speeds]
    headline = findings(records, "Exact")[0]["headline"]
    assert "within the noise" in headline
    assert not re.search("overtakes|leads|ahead", headline)


def test_a_lead_at_every_size_and_a_single_round(findings):
    records = [case(e, qps, rows=n) for e, qps in [("a", 9), ("b", 3)] for n in (1000, 5000)]
    assert "a leads b at every size measured, from 1K" in findings(records, "Exact")[0]["headline"]
    once = [case("a", 9, noise=[1]), case("b", 3, noise=[1])]
    assert "(measured once)" in findings(once, "Exact")[0]["headline"]


def test_approximate_engines_are_compared_at_equal_recall(findings):
    records = [case("slow", 10), case("scan", 100), case("null", 1e7, 0.0)]
    for ef, qps, recall in [(1, 9000, 0.94999), (2, 5000, 0.95), (3, 4000, 0.98), (4, 700, 0.99)]:
        records.append(case("walk", qps, recall, params={"M": 16, "ef": ef}))
        records[-1]["build"]["index_bytes"] *= 2
    at_95, at_99 = findings([*records, case("rough", 1e6, 0.9)], "Approximate")
    assert at_95["detail"].endswith("rough reaches only 0.9000.")
    assert "≥ 0.95, walk has 50.0× the throughput of exact scan" in at_95["headline"]
    assert "recall 0.9500 with ef=2." in at_95["detail"]
    assert "holds 0.500× as many vectors" in at_95["detail"]
    assert "≥ 0.99, walk has 7.00×" in at_99["headline"]


@pytest.mark.parametrize(
    "difference",
    [
        {"hardware": "Machine B"},
        {"layer": "collection"},
        {"metric": "ip"},
        {"k": 100},
        {"batch": 8},
        {"threads": 2},
        {"engine_threads": 2},
        {"numa": "interleave"},
        {"rows": 100_001},
        {"data": {"name": "other"}},
        {"data": {"dim": 64}},
        {"data": {"hash": "changed"}},
        {"data": {"query_hash": "changed"}},
        {"data": {"normalized": True}},
        {"filter": filtered("uniform", 0.01)},
        {"load": {"offered_qps": 50, "arrivals": "even"}},
        {"status": "wrong", "reason": "missed a row"},
    ],
    ids=str,
)
def test_cases_that_differ_are_never_compared(findings, export, difference):
    records = [case("a", 100, data={"query_hash": "q"})]
    records += [case("b", 200, **difference), case("c", 900, 0.99, **difference)]
    for found in findings(records, ""):
        engines = set(re.findall(r"\b[abc]\b(?!\w)", found["headline"].replace("a second", "")))
        assert "a" not in engines or engines == {"a"}, found["headline"]
    page = export(records, ".html").read_text()
    for legend in re.findall(r'<div class="legend">.*?</div>', page):
        assert (
            ">a, " not in legend or ">b, " not in legend or difference.keys() & {"rows", "filter"}
        )


def test_versions_and_algorithms_of_one_engine_stay_apart(findings):
    versions = [case("e", qps, engine_info={"version": v}) for v, qps in [("1.0", 1), ("2.0", 2)]]
    assert "e 2.0 is 2.00× as fast as e 1.0" in findings(versions, "Exact")[0]["headline"]
    keys = {"Flat": (10, None), "IVF64,Flat": (50, 0.96), "IVF8,Flat": (20, 0.96)}
    records = [case("faiss", *result, params={"key": key}) for key, result in keys.items()]
    found = findings(records, "Approximate")[0]
    assert "faiss IVF,Flat has 5.00× the throughput of exact faiss Flat" in found["headline"]
    assert "key=IVF64,Flat" in found["detail"]


def test_no_finding_rests_on_a_scalar_faiss(findings, export):
    scalar = {"engine_info": {"instructions": "scalar"}}
    records = [case("flat", 100), case("faiss", 10, params={"key": "Flat"}, **scalar)]
    records.append(case("faiss", 900, 0.99, params={"key": "HNSW32"}, **scalar))
    assert not any("faiss" in f["headline"] + f["detail"] for f in findings(records, ""))
    page = export(records, ".html").read_text()
    assert "Faiss ran without vector instructions" in page
    assert "faiss Flat, exact, scalar" in page


def test_caveats(findings):
    data = {"kind": "gaussian"}
    records = [case("a", 1, data=data), case("b", 2, data=data)]
    records.append(case("c", 9, 0.96, data=data, scanned="int8", flags=["noisy"]))
    assert findings(records, "Exact")[0]["caveats"] == ""
    types, unrepresentative, noisy = findings(records, "Approximate")[0]["caveats"].split("\n")
    assert types == "types differ: float32 scanned as int8 (c); float32 (b)"
    assert unrepresentative.startswith("unrepresentative")
    assert noisy == "noisy timings"


def test_what_survives_filters(findings):
    uniform, skewed = (found["headline"] for found in findings(whole_study(), "Under filters")[:2])
    assert re.fullmatch(
        r"With the 1% uniform filter, at recall@10 ≥ 0.95, walk has 0.0500× the throughput of "
        r"device \(95% .*\), against 10.8× unfiltered \(95% .*\).",
        uniform,
    )
    assert "1% skewed filter, no setting of walk" in skewed and "0.6000" in skewed


def test_a_recall_that_was_not_asked_for_is_not_called_lost(findings):
    def walk(target, recall, **fields):
        tuning = {"recall_target": target, "tuning": {"parameter": "ef"}}
        return case("walk", 9 / target, recall, params={"ef": target}, **tuning, **fields)

    def losses(record):
        found = findings([walk(0.99, 0.992), record], "Under filters")
        return [one["headline"] for one in found if "no setting" in one["headline"]]

    where = filtered("uniform", 0.1)
    assert losses(walk(0.95, 0.96, filter=where)) == []
    (lost,) = losses(walk(0.99, 0.96, filter=where, status="recall_not_reached"))
    assert "≥ 0.99: the best reaches 0.9600" in lost


def test_a_recall_from_few_queries_is_labelled(findings):
    records = [case("a", 1), case("b", 9, 0.96, queries={"distinct": 40})]
    assert findings(records, "Approximate")[0]["caveats"] == "recall from under 500 queries"


def test_no_axis_of_an_experiment_hides_a_case(findings, export):
    threads = [case("a", 10 * n, build_threads=n) for n in (1, 2)]
    headline = findings(threads, "Exact")[0]["headline"]
    assert "a build-threads=2 is 2.00× as fast as a build-threads=1" in headline
    seeds = [case("a", 1), *(case("b", 9 / n, 0.96, seed=n) for n in (1, 2))]
    assert "with seed=1" in findings(seeds, "Approximate")[0]["detail"]
    assert "repeated 1 " in export([case("a", 1), case("a", 2)], ".md").read_text()


def test_the_collection_leads_and_is_not_set_against_a_bare_library(findings):
    records = [case("cpu", 100), case("gpu", 5000), case("library", 200)]
    records += [case("cpu", 90, layer="collection"), case("gpu", 900, layer="collection")]
    exact = findings(records, "Exact")
    assert "gpu is 10.0× as fast as cpu" in exact[0]["headline"]
    assert ["collection" in found["context"] for found in exact] == [True, False, False]
    survival = findings(records, "Through")[0]["headline"]
    assert "At the collection layer, gpu has 10.0× the throughput of cpu" in survival
    assert "against 50.0× as a bare index (95% interval" in survival


def test_the_highest_rate(findings):
    load = {"offered_qps": 800, "arrivals": "even", "p99_limit_us": 5000}
    found = findings([case("a", 800, load=load)], "Under a fixed")[0]
    assert found["headline"] == "With p99 under 5 ms, a sustains 800 queries a second."


def test_open_questions_say_what_to_run(export):
    text = export([case("flat", 100)], ".md").read_text()
    for advice in [
        "at several sizes",
        "`recall: [0.95, 0.99]`",
        "`filter: [",
        "`layer: [",
        "write",
    ]:
        assert re.search(r"Still open\..*" + re.escape(advice), text)


def test_the_later_of_two_runs_counts(findings, export):
    records = [case("a", 400, run="new", started="2025-02"), case("b", 100)]
    records.append(case("a", 900, run="old", started="2025-01"))
    assert "4.00×" in findings(records, "Exact")[0]["headline"]
    assert "A later measurement repeated 1 " in export(records, ".md").read_text()


def test_operators(findings):
    def operator(back_end, name, qps, **fields):
        fields.update(operator={"name": name}, dtype="F16" if name == "add" else "F32")
        return case(back_end, qps, layer="operator", **fields)

    records = [operator("cpu", name, 100) for name in ("add", "mul", "gemm")]
    records += [operator("mine", "add", 200), operator("mine", "mul", 800)]
    records.append(operator("mine", "gemm", 1e6, status="wrong", reason="off by 1"))
    cpu, mine, speed = findings(records, "")
    assert "cpu passes 3 of 3" in cpu["headline"]
    assert "mine passes 2 of 3" in mine["headline"] and "gemm" in mine["detail"]
    assert "mine is 4.00× as fast as cpu" in speed["headline"]
