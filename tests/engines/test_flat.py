"""The `flat` and `flat-int8` engines, through `vecbench bench`."""

import json

import numpy as np
import pytest
from engine_cases import Data, make_data
from support import ISAS, vecbench
from vectors import nearest, save


@pytest.fixture(scope="module")
def data(tmp_path_factory) -> Data:
    return make_data(tmp_path_factory.mktemp("flat"))


def data_of(folder, rows, queries):
    save(folder / "base.fbin", rows)
    save(folder / "query.fbin", queries)
    return Data(np.float32(rows), np.float32(queries), np.ones(len(rows), bool), folder)


def unit(vectors):
    return np.float32(vectors / np.linalg.norm(np.float64(vectors), axis=1, keepdims=True))


def exact_ids(data, k, metric):
    if metric == "cosine":
        return nearest(unit(data.rows), data.queries, k, "ip")[0]
    return nearest(data.rows, data.queries, k, metric)[0]


@pytest.mark.parametrize("screen, scanned", [("on", "int8"), ("off", "float32")])
@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
def test_flat_finds_what_numpy_finds(data, metric, screen, scanned):
    truth = save(data.folder / "truth.ivecs", exact_ids(data, 25, metric))
    for flags in (["--batch", 1, "--threads", 2], ["--batch", 37, "--engine-threads", 2]):
        flags += ["-k", 25, "--truth", truth]
        record = data.bench("flat", *flags, metric=metric, settings=[f"screen={screen}"])
        assert (record["exact"], record["scanned"]) == (True, scanned)
        assert record["summary"]["recall_by_id"] == 1


@pytest.mark.parametrize("screen", ["on", "off"])
def test_flat_obeys_a_filter(data, screen):
    ids = np.flatnonzero(data.passing)[nearest(data.rows[data.passing], data.queries, 10)[0]]
    flags = *data.filter_flags, "--truth", save(data.folder / "filtered.ivecs", ids)
    record = data.bench("flat", *flags, settings=[f"screen={screen}"])
    assert record["summary"]["recall_by_id"] == 1 and record["queries"]["filtered_ids"] == 0


@pytest.mark.parametrize("screen", ["on", "off"])
@pytest.mark.parametrize("batch", [1, 64])
def test_p05_flat_is_exact_far_from_the_origin(tmp_path, screen, batch):
    rows = 100_000 + np.random.default_rng(2).integers(0, 30, (564, 5))
    far = data_of(tmp_path, rows[:500], rows[500:])
    flags = "--batch", batch, "--truth", save(tmp_path / "t.ivecs", exact_ids(far, 10, "l2"))
    assert far.bench("flat", *flags, settings=[f"screen={screen}"])["summary"]["recall_by_id"] == 1


def quantize(vectors):
    """OpenViking's int8: a scale for each vector, and halves rounded away from zero."""
    largest = abs(vectors).max(1, keepdims=True)
    scale = np.where(largest > 1e-8, largest / np.float32(127), np.float32(1))
    scaled = np.float64(np.clip(vectors * (np.float32(1) / scale), -127, 127))
    return np.trunc(scaled + np.copysign(0.5, scaled)), np.float64(scale)


def model_ids(data, k, metric):
    """Queries are quantised too, l2 takes its norms from before that, and nothing is re-scored."""
    rows, queries = data.rows, data.queries
    if metric == "cosine":
        rows, queries = unit(rows), unit(queries)
    (row_codes, row_scales), (query_codes, query_scales) = quantize(rows), quantize(queries)
    keys = -(query_codes @ row_codes.T) * query_scales * row_scales.T
    if metric == "l2":
        keys = (np.float64(rows) ** 2).sum(1) + 2 * keys
    return np.argsort(keys, axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
def test_flat_int8_misses_what_the_model_misses(tmp_path, metric, isa):
    random = np.random.default_rng(4)
    vectors = random.normal(size=(1700, 37))
    vectors[:, 0] = random.choice([-40, 40], 1700)  # leaves the other columns few levels
    coarse = data_of(tmp_path, vectors[:1500], vectors[1500:])
    pairs = zip(model_ids(coarse, 10, metric), exact_ids(coarse, 10, metric), strict=True)
    misses = [len(set(wanted) - set(found)) for found, wanted in pairs]
    assert sum(misses) > 100
    for batch in (1, 33):
        record = coarse.bench(
            "flat-int8", "--batch", batch, metric=metric, env={"VECBENCH_ISA": isa}
        )
        assert (record["status"], record["exact"], record["scanned"]) == ("ok", False, "int8")
        # It sums in float32, which may turn a near tie the other way.
        assert record["queries"]["misses"] == pytest.approx(sum(misses), abs=2)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("sign", [1, -1])
def test_flat_int8_rounds_halves_away_from_zero(tmp_path, isa, sign):
    """2.5 becomes 3 and beats the true neighbour, at 2.6. Rounded to even, it would not."""
    halves = data_of(
        tmp_path, sign * np.array([[127, 2.5], [0, 2.6]]), sign * np.array([[0.0, 1.0]])
    )
    record = halves.bench("flat-int8", "-k", 1, metric="ip", env={"VECBENCH_ISA": isa})
    assert model_ids(halves, 1, "ip").tolist() == [[0]] and record["summary"]["recall"] == 0


def test_flat_int8_ranks_huge_integers_by_their_codes(tmp_path):
    """A key leaves out the query's length, so it is no distance, and the two must not be mixed."""
    vectors = np.random.default_rng(5).integers(0, 2**30, (550, 16), np.int32)
    vectors[:500:2] //= 1000
    base, queries = (save(tmp_path / f"{at}.npy", vectors[at : at + 500]) for at in (0, 500))
    flags = "--engine", "flat-int8", "-k", 250, "--rounds", 1, "--queries", 50, "--json"
    model = Data(*np.split(np.float32(vectors), [500]), None, tmp_path)
    pairs = zip(model_ids(model, 250, "l2"), exact_ids(model, 250, "l2"), strict=True)
    misses = sum(len(set(wanted) - set(found)) for found, wanted in pairs)
    record = json.loads(vecbench("bench", base, queries, "--metric", "l2", *flags).stdout)
    assert record["queries"]["misses"] == pytest.approx(misses, abs=2)


def test_flat_int8_obeys_a_filter_and_holds_about_a_byte_for_each_value(data):
    record = data.bench("flat-int8", *data.filter_flags)
    assert record["summary"]["recall"] > 0.95 and record["queries"]["filtered_ids"] == 0
    assert 16 + 8 <= record["build"]["index_bytes"] / len(data.rows) < 16 + 10


def test_flat_int8_does_not_serve_l1(data):
    assert "does not serve the metric l1" in data.refusal("flat-int8", [], metric="l1")
