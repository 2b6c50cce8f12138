"""Tuning to a recall, and offered load. With effort E of 1000, the mock's recall is about E/1000.

Noise can only add time, so times are bounded from below and rates from above.
"""

import numpy as np
import pytest
from vectors import nearest

APPROXIMATE = "--set exact=off --queries 300"


def test_tuning_uses_other_queries_and_finds_a_cheap_setting(bench):
    record = bench(f"{APPROXIMATE} --recall 0.8 --set log=log.txt --passes 2")
    effort = record["params"]["effort"]
    assert record["status"] == "ok" and record["recall_target"] == 0.8
    assert record["tuning"]["parameter"] == "effort" and record["tuning"]["value"] == effort
    assert 0.8 <= record["summary"]["recall"] < 0.88

    calls = bench.logged("call")
    numbers = np.rint(calls[:, 4] * 1000).astype(int)
    second_pass = calls[:, 0] != calls[0, 0]
    reported = sorted(set(numbers[second_pass]))
    # The first call is the cold query, which comes before the tuning.
    tuned_on = set(numbers[1:][calls[1:, 2] != effort]) - {numbers[0]}
    assert len(reported) == len(tuned_on) == 300 and not tuned_on & set(reported)
    assert set(calls[second_pass, 2]) == {effort}
    truth = nearest(bench.base, bench.queries[reported], 10)[0]
    assert record["summary"]["recall"] == pytest.approx(np.mean(truth < effort))


@pytest.mark.parametrize("seed", range(5))
def test_a_reachable_recall_is_reached(bench, seed):
    random = np.random.default_rng(seed)
    bench.use(random.random((1000, 4)), random.random((400, 4)))
    target = [0.5, 0.9, 0.95, 0.99, 1][seed]
    assert bench(f"--set exact=off --recall {target}")["summary"]["recall"] >= target


@pytest.mark.parametrize("hard_first", [True, False])
def test_a_short_round_of_hard_queries_does_not_miss_the_recall(bench, hard_first):
    queries = np.random.default_rng(3).random((2400, 4), np.float32)
    order = np.argsort(nearest(bench.base, queries, 10)[0].mean(1))
    # Each query stands twice, so those reported are the same as those held out.
    queries = queries[order[::-2] if hard_first else order[::2]]
    bench.use(bench.base, queries.repeat(2, axis=0))
    record = bench("--set exact=off --recall 0.6 --time 0.001 --batch 7 --passes 2")
    asked = record["queries"]["distinct"]
    assert record["status"] == "ok" and (asked == 1200) == hard_first
    assert record["tuning"]["recall"] < 0.66  # no cheaper value was judged by hard queries alone
    assert len({each["queries"] for each in record["rounds"]}) == 1
    truth = nearest(bench.base, queries[:asked], 10)[0]
    assert record["summary"]["recall"] == pytest.approx(np.mean(truth < record["params"]["effort"]))


@pytest.mark.parametrize(
    "limit", ["--set full-effort=1000 --tune effort=10..500", "--set fault=lie"]
)
def test_recall_not_reached(bench, limit):
    record = bench(f"{APPROXIMATE} --recall 0.95 {limit}", status=1)
    assert record["status"] == "recall_not_reached" and "short of 0.95" in record["reason"]
    assert record["params"]["effort"] in (500, 1000) and 0.4 < record["summary"]["recall"] < 0.95


def test_an_engine_with_nothing_to_tune_is_judged_as_it_is(bench):
    assert "tuning" not in bench("--engine flat --recall 0.99")
    assert "no search parameter" in bench("--engine null --recall 0.5", status=1)["reason"]


def test_p12_a_stall_delays_every_query_behind_it(bench):
    bench.queries[100, 0] = -1
    bench.use(bench.base, bench.queries)
    summary = bench("--rate 1000 --queries 600 --rounds 1 --set stall=200ms")["summary"]
    # Query 100 + i is at least 200 - i ms late; p99 of 600 is the seventh worst, p95 the 31st.
    assert summary["latency_us"]["p99"] >= 194_000 and summary["latency_us"]["p95"] >= 170_000
    assert summary["service_us"]["p95"] < 100_000 and summary["service_us"]["max"] >= 200_000


@pytest.mark.parametrize("arrivals", ["even", "poisson"])
def test_no_more_is_sent_than_was_offered(bench, arrivals):
    record = bench(f"--rate 2000 --arrivals {arrivals} --threads 2 --batch 4")
    assert record["load"] == {"offered_qps": 2000, "arrivals": arrivals, "p99_limit_us": None}
    assert record["summary"]["qps"] <= 2000 and record["summary"]["recall"] == 1


def test_a_rate_beyond_the_engine_is_flagged(bench):
    record = bench("--rate 5000 --set delay=1ms --queries 100 --rounds 1")
    assert "overloaded" in record["flags"] and record["summary"]["qps"] < 1000
    assert record["summary"]["latency_us"]["max"] >= 80_000


def test_the_highest_rate_under_a_limit(bench):
    record = bench("--p99-limit 2s --set delay=1ms --time 0.2 --passes 2")
    load = record["load"]
    assert load["p99_limit_us"] == 2e6 and 0 < load["offered_qps"] < 1000
    assert any(trial["holds"] for trial in load["trials"])
    assert record["summary"]["qps"] <= load["offered_qps"]


def test_a_limit_below_one_calls_time_cannot_be_met(bench):
    record = bench("--p99-limit 0.5ms --set delay=1ms --time 0.1", status=1)
    assert (
        record["status"] == "unsupported" and "no rate keeps p99 under 500 us" in record["reason"]
    )
