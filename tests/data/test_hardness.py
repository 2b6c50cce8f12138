"""The hardness of `data info`, against NumPy."""

import json

import numpy as np
import pytest
from support import real_data, vecbench
from vectors import load, save


def info(path, *flags):
    return json.loads(vecbench("data", "info", path, "--json", *flags).stdout)


def lengths(base, query, metric):
    if metric == "cosine":
        base, query = (v / np.linalg.norm(v, axis=-1, keepdims=True) for v in (base, query))
    if metric == "hamming":
        return np.unpackbits(base.astype("u1") ^ query.astype("u1"), axis=1).sum(1)
    return np.linalg.norm(base - query, 1 if metric == "l1" else 2, axis=1)


def expected(base, queries, metric, k):
    base = base.astype("f8")
    rows = np.array(
        [lengths(base, q, metric) for q in (base if queries is None else queries * 1.0)]
    )
    if queries is None:
        rows = rows[~np.eye(len(base), dtype=bool)].reshape(len(base), -1)
    rows = np.sort(rows, axis=1).astype("f8")
    with np.errstate(all="ignore"):
        logs, contrasts = np.log(rows[:, 19:20] / rows[:, :19]), rows.mean(1) / rows[:, k - 1]
    return {
        "intrinsic_dimension": 1 / logs[np.isfinite(logs)].mean(),
        "relative_contrast": np.median(contrasts[np.isfinite(contrasts)]),
        "ties_at_k": (rows[:, k - 1] == rows[:, k]).mean(),
    }


@pytest.mark.parametrize("metric", ["l2", "cosine", "l1", "hamming"])
@pytest.mark.parametrize("has_queries", [True, False])
def test_it_equals_numpy(tmp_path, metric, has_queries):
    random = np.random.default_rng(5)
    rows = (
        random.normal(size=(250, 9))
        if metric == "cosine"
        else random.integers(0, 6, (250, 9), "u1")
    )
    rows[100:103] = rows[60]  # distances of zero
    base, queries = rows[50:], rows[:50] if has_queries else None
    flags = ["--query", save(tmp_path / "q.npy", queries)] if has_queries else []
    found = info(save(tmp_path / "a.npy", base), "--metric", metric, "-k", 3, *flags)["hardness"]
    wanted = expected(base, queries, metric, 3)
    assert {key: found[key] for key in wanted} == pytest.approx(wanted, rel=1e-9)
    assert found["own_rows"] != has_queries


def test_real_data_equals_numpy_within_the_sampling():
    base, queries = (real_data(f"vectors/bigann10k/{name}.u8bin") for name in ("base", "query"))
    found = info(base, "--query", queries)["hardness"]
    wanted = expected(load(base), load(queries), "l2", 10)
    assert found["intrinsic_dimension"] == pytest.approx(wanted["intrinsic_dimension"])
    assert found["relative_contrast"] == pytest.approx(wanted["relative_contrast"], rel=0.02)


def test_it_finds_the_dimension_of_a_flat_in_a_larger_space(tmp_path):
    random = np.random.default_rng(6)
    axes = np.linalg.qr(random.normal(size=(64, 4)))[0].T
    path = save(tmp_path / "a.fvecs.gz", random.normal(size=(5000, 4)) @ axes)
    assert info(path)["hardness"]["intrinsic_dimension"] == pytest.approx(4, rel=0.1)
    assert "intrinsic dimension" in vecbench("data", "info", path).stdout
    assert info(path, "--sample", 0)["hardness"] is None
    assert info(path, "--metric", "ip")["hardness"]["intrinsic_dimension"] is None


def test_odd_files_keep_their_other_facts(tmp_path):
    for rows in ([[1.0]], [[1.0], [np.nan]], [[1.0], [1e200]], [[1], [2]]):
        found = info(save(tmp_path / "a.npy", rows))
        assert found["rows"] == len(rows) and found["hardness"] is None
    alike = info(save(tmp_path / "a.npy", np.ones((30, 2))))["hardness"]
    assert alike["ties_at_k"] == 1 and alike["relative_contrast"] is None


def test_queries_in_the_base_get_a_warning(tmp_path):
    rows = np.random.default_rng(7).random((3000, 8))
    rows[5, 0] = 0
    queries = np.vstack([rows[[5, 2999, 5]], rows[:4] + 0.001])
    queries[0, 0] = -0.0
    path = save(tmp_path / "a.hdf5", rows.astype("f4"))
    save(path, queries, "test")
    assert info(path, "--sample", 0)["queries_in_base"] == 3
    assert "warning: 3 of 7 queries occur in the base" in vecbench("data", "info", path).stderr
    assert not vecbench(
        "data", "info", path, "--query", save(tmp_path / "q.npy", queries[3:])
    ).stderr
    narrow = save(tmp_path / "n.npy", queries[:, :3])
    assert "3 dimensions" in vecbench("data", "info", path, "--query", narrow, status=1).stderr
