"""`audit`, on published truths and on truths that NumPy makes wrong in known ways."""

import json

import h5py
import numpy as np
import pytest
from published_truths import PUBLISHED
from support import real_data, vecbench
from vectors import nearest, save

RANDOM = np.random.default_rng(9)
BASE = (RANDOM.normal(size=(2000, 12)) * RANDOM.uniform(0.5, 2, (2000, 1))).astype("f4")
QUERIES = RANDOM.normal(size=(60, 12)).astype("f4")
IDS, DISTANCES = nearest(BASE, QUERIES, 10)


def audit(truth, *flags):
    result = vecbench("audit", truth, "--json", *flags, status=None)
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)
    assert result.returncode == (0 if found["passed"] else 1)
    return found


@pytest.fixture
def check(tmp_path):
    def run(ids, *flags, metric="l2", distances=None, base=BASE, queries=QUERIES):
        truth = save(tmp_path / "t.ibin", ids)
        if distances is not None:
            truth.write_bytes(truth.read_bytes() + np.asarray(distances, "<f4").tobytes())
        files = (
            "--base",
            save(tmp_path / "b.npy", base),
            "--query",
            save(tmp_path / "q.npy", queries),
        )
        return audit(truth, *files, "--metric", metric, *flags)

    return run


def unit(rows):
    return rows / np.linalg.norm(rows.astype("f8"), axis=1, keepdims=True)


def keys(base, query, metric):
    if metric == "hamming":
        return np.unpackbits(base ^ query, axis=1).sum(1)
    base, query = base.astype("f8"), query.astype("f8")
    return -base @ query if metric == "ip" else (abs(base - query) ** int(metric[1])).sum(1)


OPENSEARCH_FILTERS = [
    "color = red and age >= 20",
    "(color = blue or color = None) and taste = salty",
    "color != None and taste != None and age >= 20 and age <= 80",
    "(color = green or color = blue) and taste = bitter and age >= 30 and age <= 60",
    "color = green or color = blue or color = yellow or taste = sweet or (age >= 30 and age <= 70)",
]
FILTERED = [
    PUBLISHED[-1]._replace(truth=f"data-with-attr-with-filters.hdf5:neighbors_filter_{n}")
    for n in range(1, 6)
]


@pytest.mark.parametrize("entry", PUBLISHED + FILTERED, ids=str)
def test_published_truth_passes_until_one_id_is_spoiled(tmp_path, entry):
    paths, metric = entry.paths(), entry.metric
    flags = ["--base", paths[0], "--query", paths[1], "--metric", metric]
    if entry in FILTERED:
        flags += ["--filter", OPENSEARCH_FILTERS[FILTERED.index(entry)]]
        flags += ["--columns", "color,taste,age"]
    found = audit(paths[2], *flags)
    assert found["passed"] and found["checked"] == found["queries"]
    assert bool(found["note"]) == (entry.truth in ("gt_l2.bin", "data.hdf5:neighbors"))

    base, queries, ids = entry.arrays()
    ids, row = ids.copy(), len(ids) * 2 // 3
    column = np.flatnonzero(ids[row] >= 0)[-1]
    # The subtlest error: the nearest row that is farther than the last neighbour.
    order = keys(base, queries[row], metric)
    farther = np.flatnonzero(order > order[ids[row, column]])
    ids[row, column] = farther[order[farther].argmin()] if len(farther) else ids[row, 0]
    found = audit(save(tmp_path / "spoiled.npy", ids), *flags)
    assert found["wrong"] == 1 and found["cause"] == "isolated"
    assert found["first_error"].startswith(f"row {row}, column {column}: id {ids[row, column]} ")


def test_ties_are_told_from_errors_in_published_truth():
    folder = real_data("vectors/mnist50")
    flags = "--base", folder / "base.u8bin", "--query", folder / "query_ip.u8bin", "--metric", "ip"
    found = audit(folder / "gt_ip_a.bin", *flags, "--strict")
    assert (found["identical"], found["tied"], found["recall"]) == (595, 405, 0.9814)
    whole = real_data("vectors/opensearch/data.hdf5")
    assert audit(whole, "--metric", "l2")["near_tied"] == 2
    assert audit(whole, "--metric", "l2", "--strict")["wrong"] == 2


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
@pytest.mark.parametrize("dim", [3, 300])
def test_truth_computed_in_float32_passes(check, metric, dim):
    rows = np.random.default_rng(dim).normal(30, 1, (1040, dim)).astype("f4")
    base, queries = rows[40:], rows[:40]
    b, q = (unit(m).astype("f4") if metric == "cosine" else m for m in (base, queries))
    products = np.cumsum(q[:, None] * b, axis=2)[:, :, -1]  # the least accurate order
    if metric == "l2":
        values = np.cumsum(q * q, 1)[:, -1:] + np.cumsum(b * b, 1)[:, -1] - 2 * products
    else:
        values = -products if metric == "ip" else 1 - products
    ids = np.argsort(values, axis=1)[:, :200]
    stored = np.take_along_axis(products if metric == "ip" else values, ids, 1)
    found = check(ids, metric=metric, base=base, queries=queries, distances=stored)
    assert found["passed"] and found["near_tied"] and not found["note"]


@pytest.mark.parametrize(
    ("ids", "metric", "cause", "words"),
    [
        (IDS + 1, "l2", "ids-from-1", "subtract 1"),
        (IDS[:, :1] + 1, "l2", "ids-from-1", "subtract 1"),
        (nearest(BASE, QUERIES, 10, "ip")[0], "l2", "metric", "--metric ip"),
        (nearest(BASE, QUERIES, 1, "l1")[0], "l2", "metric", "--metric l1"),
        (IDS, "ip", "metric", "--metric l2"),
        (nearest(unit(BASE), unit(QUERIES), 10)[0], "l2", "unnormalized", "--metric cosine"),
        (nearest(BASE, QUERIES, 10, "ip")[0], "cosine", "unnormalized", "--metric ip"),
        (nearest(BASE[:500], QUERIES, 100)[0], "l2", "smaller-base", "--rows 500"),
        (nearest(np.vstack([BASE, -BASE]), QUERIES, 10)[0], "l2", "larger-base", "these 2000"),
        (IDS[:, ::-1], "l2", "order", "nearest first"),
        (nearest(BASE, QUERIES, 20)[0][:, ::2], "l2", "incomplete", "approximate"),
        (np.where(np.arange(10) < 4, IDS, -1), "l2", "incomplete", "filter"),
        (nearest(BASE.round(1), QUERIES, 10)[0], "l2", "approximate", "rounded"),
        (nearest(BASE.astype("f2"), QUERIES, 100)[0], "l2", "approximate", "tiny"),
        (np.roll(IDS, 1, axis=0), "l2", "unrelated", "another order"),
    ],
)
def test_the_cause_is_named(check, ids, metric, cause, words):
    found = check(ids, metric=metric)
    assert not found["passed"] and found["cause"] == cause and words in found["explanation"]


def test_a_truth_that_leaves_out_each_query_or_the_filter(check):
    ids = nearest(BASE, BASE[:30], 11)[0]
    assert check(ids[:, :10], queries=BASE[:30])["passed"]
    assert check(ids[:, 1:], queries=BASE[:30])["cause"] == "self-excluded"
    assert check(IDS, "--filter", "uniform:20%")["cause"] == "filter"
    assert check(nearest(BASE[:500], QUERIES, 10)[0], "--rows", 500)["passed"]


@pytest.mark.parametrize("seed", range(12))
def test_any_spoiled_id_is_found(check, seed):
    random = np.random.default_rng(seed)
    ids, row, column = IDS.copy(), random.integers(60), random.integers(1, 10)
    stranger = random.choice(np.setdiff1d(np.arange(2000), ids[row]))
    ids[row, column] = [stranger, ids[row, 0], 2000, -1, -7, 2**31 - 1][seed % 6]
    found = check(ids)
    assert found["wrong"] == 1 and found["first_error"].startswith(f"row {row}, column {column}:")
    assert check(ids, "-k", column)["passed"]
    if seed % 6 not in (0, 3):  # a malformed row is found outside the sample too
        assert check(ids, "--sample", 2)["first_error"] == found["first_error"]


def test_an_error_is_found_behind_many_ties(check):
    base = np.repeat(BASE[:200], 2, axis=0)
    ids = nearest(base, QUERIES, 20)[0] ^ 1
    assert check(ids, base=base)["tied"] == 60
    ids[17, 19] = nearest(base, QUERIES, 21)[0][17, 20]
    found = check(ids, base=base)
    assert found["wrong"] == 1 and found["first_error"].startswith("row 17, column 19")


def test_a_sample_checks_some_rows(check):
    assert check(IDS, "--sample", 7)["checked"] == 7
    found = check(np.vstack([IDS[:30], IDS[:30]]), "--sample", 10)
    assert (found["identical"], found["wrong"]) == (5, 5)


def test_a_sample_finds_padding_in_any_row(check):
    for row in (0, 1):  # a sample of one holds at most one of them
        ids = IDS.copy()
        ids[row, -1] = -1
        assert f"row {row}, column 9: id -1 is padding" in check(ids, "--sample", 1)["first_error"]


def test_padding_is_right_only_where_no_row_is_left(check):
    ids = np.pad(nearest(BASE[:4], QUERIES, 4)[0], [(0, 0), (0, 2)], constant_values=-1)
    assert check(ids, base=BASE[:4])["passed"]
    assert "is padding" in check(ids, base=np.vstack([BASE[:4], BASE[:1] + 99]))["first_error"]


def test_distances_get_a_note_or_fail(check):
    assert check(IDS, distances=DISTANCES)["note"] is None
    found = check(IDS, distances=np.sqrt(DISTANCES))
    assert found["passed"] and "not squared" in found["note"]
    ids, squares = nearest(unit(BASE), unit(QUERIES), 10)
    found = check(ids, metric="cosine", distances=1 - squares / 2)
    assert found["passed"] and "cosines" in found["note"]
    for value in (DISTANCES[41, 3] * 1.01, np.nan):
        stored = DISTANCES.copy()
        stored[41, 3] = value
        found = check(IDS, distances=stored)
        assert found["cause"] == "distances" and "row 41, column 3" in found["first_error"]


def test_a_gzipped_base_larger_than_the_memory_limit(tmp_path):
    base = np.random.default_rng(4).integers(0, 4, (80000, 64)).astype("f4")
    queries = base[:20] + 1
    distances = (base * base).sum(1) - 2 * queries @ base.T  # exact, as the values are small
    ids = len(base) - 1 - np.argsort(distances[:, ::-1], axis=1, kind="stable")[:, :10]
    ids[13, 9] = distances[13].argmax()
    flags = "--base", save(tmp_path / "b.fvecs.gz", base), "--metric", "l2", "--memory", "16M"
    flags += "--query", save(tmp_path / "q.npy", queries), "--threads", 1
    found = audit(save(tmp_path / "t.ivecs", ids), *flags)
    assert found["tied"] > 10 and found["wrong"] == 1 and "row 13, column 9" in found["first_error"]


def test_an_hdf5_file_needs_no_flags(tmp_path):
    with h5py.File(path := tmp_path / "set.hdf5", "w") as file:
        file.update(train=BASE, test=QUERIES, neighbors=IDS, distances=np.sqrt(DISTANCES))
        file.attrs["distance"] = "euclidean"
    assert "right under l2 at k=10; checked 60 of 60" in vecbench("audit", path).stdout
    told = vecbench("audit", path, "--metric", "ip", status=1)
    assert "WRONG" in told.stdout and "Likely cause" in told.stdout and not told.stderr


def test_bad_input_is_refused(tmp_path):
    truth, base = save(tmp_path / "t.ivecs", IDS), save(tmp_path / "b.npy", BASE)
    assert "--base is required" in vecbench("audit", truth, status=2).stderr
    for queries, flags, status, message in [
        (QUERIES, [], 2, "--metric is required"),
        (QUERIES[:9], ["--metric", "l2"], 1, "has 9 queries, but the truth is for 60"),
        (QUERIES[:, :5], ["--metric", "l2"], 1, "5 dimensions"),
        (QUERIES, ["--metric", "l2", "-k", 11], 1, "fewer than k = 11"),
    ]:
        files = "--base", base, "--query", save(tmp_path / "q.npy", queries)
        assert message in vecbench("audit", truth, *files, *flags, status=status).stderr


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        (IDS + 1, "count from 1"),
        (nearest(BASE, QUERIES, 10, "l1")[0], "--metric l1"),
        (nearest(np.vstack([BASE, -BASE]), QUERIES, 10)[0], "larger base"),
    ],
)
def test_bench_and_run_refuse_a_wrong_truth_with_its_cause(tmp_path, ids, words):
    for name, rows in {"b": BASE, "q": QUERIES, "t": ids}.items():
        save(tmp_path / f"{name}.npy", rows)
    words_of_bench = "bench", "b.npy", "q.npy", "--truth", "t.npy", "--metric", "l2"
    assert words in vecbench(*words_of_bench, cwd=tmp_path, status=1).stderr
    text = "datasets: {base: b.npy, query: q.npy, truth: t.npy, metric: l2}\nengines: flat\n"
    (tmp_path / "e.yaml").write_text(text)
    assert words in vecbench("run", "e.yaml", "-o", "out", cwd=tmp_path, status=1).stdout
