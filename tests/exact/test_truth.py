"""`truth` against brute force in NumPy, on ordinary data and on data made to defeat the screen."""

import numpy as np
import pytest
import vectors
from published_truths import PUBLISHED
from support import ISAS, vecbench


def truth(folder, base, queries, k, metric, *flags, isa=ISAS[-1]):
    """Ids, and distances as a big-ann file holds them."""
    if isinstance(base, np.ndarray | list):
        base = vectors.save(folder / "base.npy", base)
        queries = vectors.save(folder / "queries.npy", queries)
    output = folder / "truth.bin"
    arguments = [base, queries, "-o", output, "-k", k, "--metric", metric, *flags]
    vecbench("truth", *arguments, env={"VECBENCH_ISA": isa})
    return vectors.load(output), vectors.load_distances(output)


def fixed_order_sum(terms):
    """The order that docs/truth.md defines: 32 interleaved partial sums, folded in halves."""
    partial = np.zeros((len(terms), 32))
    for start in range(0, terms.shape[1], 32):
        step = terms[:, start : start + 32]
        partial[:, : step.shape[1]] += step
    while partial.shape[1] > 1:
        partial = np.add(*np.split(partial, 2, axis=1))
    return partial[:, 0]


def keys(base, query, metric):
    if metric == "hamming":
        return np.unpackbits(base ^ query, axis=1).sum(1)
    base, query = base.astype("f8"), query.astype("f8")[None]
    if metric == "l2":
        return fixed_order_sum((base - query) ** 2)
    if metric == "l1":
        return fixed_order_sum(abs(base - query))
    products = fixed_order_sum(base * query)
    if metric == "ip":
        return -products
    lengths = np.sqrt(fixed_order_sum(base**2)) * np.sqrt(fixed_order_sum(query**2))
    return np.clip(1 - np.divide(products, lengths, where=lengths > 0, out=0 * lengths), 0, 2)


def expected(base, queries, k, metric):
    return np.array([np.argsort(keys(base, q, metric), kind="stable")[:k] for q in queries])


def with_outliers(x):
    x[7] *= 1e30
    x[11] *= 1e-30
    x[13] = 0
    x[-1] *= 1e20
    x[-2] = 0
    x[::97, 0] = 1e6
    return x


def nearly_bytes(x):
    x = np.round(abs(x) * 40).clip(0, 255)
    x[x[:, 0] == 0, 0] = 1e-10
    x[1001] += 300
    x[-1] += 0.25
    return x


# Each turns Gaussian rows, the queries last, into one kind of data.
KINDS = {
    "gaussian": lambda x: x.astype("f4"),
    "float16": lambda x: x.astype("f2"),
    "uint8": lambda x: (abs(x) * 120).clip(0, 255).astype("u1"),
    "int8": lambda x: (x * 70).clip(-128, 127).astype("i1"),
    "int16": lambda x: (x * 5000).astype("i2"),
    "few values": lambda x: (x > 1).astype("f4"),
    "nearly bytes": lambda x: nearly_bytes(x).astype("f4"),
    "far from the origin": lambda x: (x + 1e5).astype("f4"),
    "finer than float32": lambda x: x * 1e-9 + 1,
    "beyond float32": lambda x: x * 1e60,
    "tiny": lambda x: (x * 1e-22).astype("f4"),
    "outliers": lambda x: with_outliers(x).astype("f4"),
    "one huge column": lambda x: (x * np.r_[1e4, np.ones(x.shape[1] - 1)]).astype("f4"),
    "tight clusters": lambda x: (x[np.arange(len(x)) % 2] * 1e3 + x * 1e-2).astype("f4"),
    "all alike": lambda x: np.tile(x[0], (len(x), 1)).astype("f4"),
    "three in turn": lambda x: x[np.arange(len(x)) % 3].astype("f4"),
    "ever nearer": lambda x: (x * np.linspace(9, 0.1, len(x))[:, None]).astype("f4"),
}


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_is_ranked_exactly(tmp_path, kind, metric):
    random = np.random.default_rng(list((kind + metric).encode()))
    dim, k = random.choice([3, 17, 101]), random.choice([1, 10, 150])
    rows = KINDS[kind](random.standard_normal((6015, dim)))
    base, queries = rows[:-14], rows[-14:]
    want = expected(base, queries, k, metric)
    if kind == "beyond float32" or kind == "outliers":  # their distances do not fit a .bin
        files = [vectors.save(tmp_path / f"{n}.npy", x) for n, x in (("b", base), ("q", queries))]
        vecbench("truth", *files, "-o", tmp_path / "t.npy", "-k", k, "--metric", metric)
        assert (vectors.load(tmp_path / "t.npy") == want).all()
        return
    results = [
        truth(tmp_path, base, queries, k, metric, "--threads", threads, isa=isa)
        for isa, threads in zip(ISAS, (1, 3, 2), strict=True)
    ]
    for ids, distances in results:
        assert (ids == want).all()
        assert distances.tobytes() == results[0][1].tobytes()
    for count in (2, 7):  # too few for codes to pay: rows as they lie, and in tiles
        few, _ = truth(tmp_path, base, queries[-count:], k, metric)
        assert (few == want[-count:]).all()


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dim", [1, 5, 32])
def test_hamming(tmp_path, isa, dim):
    rows = np.random.default_rng(dim).integers(0, 256, (5020, dim), dtype="u1")
    ids, distances = truth(tmp_path, rows[:-20], rows[-20:], 30, "hamming", isa=isa)
    assert (ids == expected(rows[:-20], rows[-20:], 30, "hamming")).all()
    assert (distances[0] == keys(rows[ids[0]], rows[-20], "hamming")).all()
    few, few_distances = truth(tmp_path, rows[:-20], rows[-7:], 30, "hamming", isa=isa)
    assert (few == ids[-7:]).all() and (few_distances == distances[-7:]).all()


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_many_queries_and_threads_give_the_same_bytes(tmp_path, metric):
    rows = np.random.default_rng(3).standard_normal((9100, 130), dtype="f4")
    base, queries = rows[:8000], rows[8000:]
    ids, distances = truth(tmp_path, base, queries, 40, metric, "--threads", 1)
    assert (ids[::50] == expected(base, queries[::50], 40, metric)).all()
    for threads, count in ((5, 1100), (64, 1100), (8, 13)):
        again = truth(tmp_path, base, queries[:count], 40, metric, "--threads", threads)
        assert (again[0] == ids[:count]).all() and (again[1] == distances[:count]).all()


@pytest.mark.parametrize("metric", ["l2", "ip"])
def test_sketches_hold_under_a_filter_and_across_blocks(tmp_path, metric):
    """Rows of few directions, and enough of them for sketches to pay. Whole numbers tie exactly."""
    random = np.random.default_rng(5)
    rows = np.rint(random.normal(size=(26200, 8)) @ random.normal(size=(8, 163)) * 6)
    base, queries, passes = rows[:25000], rows[25000:], random.random(25000) < 0.6
    base[-3000:] = base[:3000]
    for name, values in (("b", base), ("q", queries), ("a", passes[:, None])):
        np.save(tmp_path / f"{name}.npy", values.astype("f4"))
    flags = "--metric", metric, "--threads", 1, "--memory", "20M", "--attributes", "a.npy"
    command = "truth", "b.npy", "q.npy", "-o", "t.npy", "-k", 10, "--filter", "c1 = 1"
    vecbench(*command, *flags, cwd=tmp_path)
    keys = (metric == "l2") * (base**2).sum(1) - 2 * queries[::31] @ base.T
    expected = np.argsort(np.where(passes, keys, np.inf), kind="stable")[:, :10]
    assert np.array_equal(np.load(tmp_path / "t.npy")[::31], expected)


def test_neighbours_that_all_come_early_in_shuffled_rows_are_found(tmp_path):
    """The limit foresees more neighbours like the first, and they never come."""
    rows = np.random.default_rng(5).standard_normal((20020, 24), dtype="f4")
    base, queries = rows[:-20], rows[-20:]
    base[:180:3] = queries[0] + base[:180:3] / 100
    ids, _ = truth(tmp_path, base, queries, 100, "l2", "--threads", 1)
    assert (ids == expected(base, queries, 100, "l2")).all()


def test_k_may_equal_the_row_count_and_types_may_differ(tmp_path):
    random = np.random.default_rng(4)
    base, queries = random.integers(0, 256, (700, 9), dtype="u1"), random.random((20, 9)) * 255
    assert (
        truth(tmp_path, base, queries, 700, "l2")[0] == expected(base, queries, 700, "l2")
    ).all()


def test_integers_past_float64_are_still_exact(tmp_path):
    big = 2**31 - 1
    base = np.array([[big, big, 2], [big, big, 1], [big, big, 0]], "i4")
    assert truth(tmp_path, base, np.array([[-big, -big, 0]], "i4"), 3, "l2")[0].tolist() == [
        [2, 1, 0]
    ]
    assert truth(tmp_path, base[::-1], np.array([[big, big, 1]], "i4"), 3, "ip")[0].tolist() == [
        [2, 1, 0]
    ]


def test_p04_zero_vectors_under_cosine(tmp_path):
    ids, distances = truth(tmp_path, [[0.0, 0], [1, 0], [1, 1]], [[2.0, 0], [0, 0]], 3, "cosine")
    assert ids.tolist() == [[1, 2, 0], [0, 1, 2]]
    assert distances == pytest.approx(np.array([[0, 0.292893, 1], [1, 1, 1]]), abs=1e-6)
    files = [tmp_path / "base.npy", tmp_path / "queries.npy", "-o", tmp_path / "t.ivecs"]
    assert (
        "base.npy: 1 zero vector" in vecbench("truth", *files, "-k", 1, "--metric", "cosine").stderr
    )


@pytest.mark.parametrize("copies", [1, 64])
def test_p05_nothing_cancels_far_from_the_origin(tmp_path, copies):
    base = np.array([[100003, 100000], [100001, 100000], [100000, 100002]], "f4")
    ids, distances = truth(tmp_path, base, np.full((copies, 2), 100000, "f4"), 3, "l2")
    assert ids.tolist() == [[1, 2, 0]] * copies and distances.tolist() == [[1, 4, 9]] * copies


def refusal(folder, base, queries, k=1, metric="l2", status=1):
    """The message, having checked that an old output survives."""
    files = [vectors.save(folder / f"{n}.npy", x) for n, x in (("base", base), ("query", queries))]
    output = folder / "old.ivecs"
    output.write_bytes(b"old")
    result = vecbench("truth", *files, "-o", output, "-k", k, "--metric", metric, status=status)
    assert output.read_bytes() == b"old" and len(list(folder.iterdir())) == 3
    return result.stderr


@pytest.mark.parametrize("queries", [1, 64])
def test_p06_k_above_the_row_count(tmp_path, queries):
    message = refusal(tmp_path, [[5.0], [1.0]], np.zeros((queries, 1)), k=4)
    assert "base.npy: k is 4, but there are only 2 rows" in message
    assert "base.npy" in refusal(tmp_path, np.zeros((0, 1)), np.zeros((queries, 1)), k=4)


@pytest.mark.parametrize("queries", [1, 64])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e200, "beyond")]
)
def test_a_bad_value_names_its_row(tmp_path, queries, value, cause):
    base = np.ones((9000, 40))
    base[[4321, 8000], 7] = value
    message = refusal(tmp_path, base, np.ones((queries, 40)))
    assert f"base.npy: row 4321, column 7 is {cause}" in message


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
@pytest.mark.parametrize(("queries", "level"), [(1, 0), (2, 1e20), (7, 1)])
def test_the_scan_for_a_few_queries_checks_every_row(tmp_path, queries, level, metric):
    base = np.ones((70_000, 9), "f4")
    base[[69_999, 30_001], [0, 8]] = -np.inf
    message = refusal(tmp_path, base, np.full((queries, 9), level, "f4"), metric=metric)
    assert "base.npy: row 30001, column 8 is infinite" in message


def test_other_refusals(tmp_path):
    assert "query.npy: rows have 3 dimensions" in refusal(
        tmp_path, np.ones((2, 4)), np.ones((2, 3))
    )
    assert "packed in bytes" in refusal(
        tmp_path, np.ones((2, 4)), np.ones((2, 4)), metric="hamming"
    )
    assert "did you mean 'cosine'" in refusal(tmp_path, [[1]], [[1]], metric="cosin", status=2)
    base = tmp_path / "base.npy"
    result = vecbench("truth", base, base, "-o", base, "-k", 1, "--metric", "l2", status=2)
    assert "also an input" in result.stderr


@pytest.mark.peers
def test_p09_more_than_2_to_the_32_elements(tmp_path):
    rows, base = 2**25 + 1, tmp_path / "sparse.u8bin"
    with base.open("wb") as file:
        file.write(np.array([rows, 128], "<u4").tobytes())
        file.seek(8 + (rows - 1) * 128)
        file.write(bytes([7]) * 128)
    query = vectors.save(tmp_path / "query.u8bin", np.full((1, 128), 7))
    ids, distances = truth(tmp_path, base, query, 2, "l2")
    base.unlink()
    assert ids.tolist() == [[rows - 1, 0]] and distances.tolist() == [[0, 49 * 128]]


@pytest.mark.parametrize("entry", PUBLISHED, ids=str)
def test_third_party_truth_is_reproduced(tmp_path, entry):
    (rows, queries, their_ids), metric = entry.arrays(), entry.metric
    k, outputs = their_ids.shape[1], set()
    for isa, threads in zip(ISAS, (2, 3, 1), strict=True):
        ids, _ = truth(tmp_path, *entry.paths()[:2], k, metric, "--threads", threads, isa=isa)
        outputs.add((tmp_path / "truth.bin").read_bytes())
    assert len(outputs) == 1
    # OpenSearch's order came from float32, which swaps a few near-equal distances.
    tolerance = 1e-6 if entry.name == "opensearch" else 0
    for query, ours, other in zip(queries, ids, their_ids, strict=True):
        want = keys(rows[other], query, metric)
        np.testing.assert_allclose(keys(rows[ours], query, metric), want, rtol=tolerance)
