"""Datasets for other benchmarks, read as those benchmarks read them."""

import h5py
import numpy as np
import pytest
import vectors
import yaml
from support import BUILD, vecbench

# Doubles, so that the truth must be of the rounded values.
BASE, QUERIES = np.split(np.random.default_rng(1).standard_normal((520, 9)), [500])
METRICS = ["l2", "ip", "cosine"]


def export(folder, tool, metric, *flags, base=BASE, queries=QUERIES, status=0):
    files = vectors.save(folder / "b.npy", base), vectors.save(folder / "q.npy", queries)
    out = folder / ("set.hdf5" if tool == "ann-benchmarks" else "it's")
    flags = "--for", tool, "--metric", metric, "-o", out, *flags
    result = vecbench("data", "export", *files, *flags, status=status)
    assert not list(folder.glob(".*"))
    return result.stderr if status else out


def truth(base, queries, metric):
    """Ids, with squared distances, products or 1 - cos."""
    base, queries = base.astype("f8"), queries.astype("f8")
    products = queries @ base.T
    lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(base, axis=1))
    squares = ((queries[:, None] - base) ** 2).sum(axis=2)
    values = {"l2": squares, "ip": products, "cosine": 1 - products / lengths}[metric]
    ids = np.argsort(-values if metric == "ip" else values, kind="stable")[:, :100]
    return ids, np.take_along_axis(values, ids, axis=1)


@pytest.mark.parametrize("metric", METRICS)
def test_ann_benchmarks(tmp_path, metric):
    with h5py.File(export(tmp_path, "ann-benchmarks", metric)) as file:
        name = {"l2": "euclidean", "ip": "ip", "cosine": "angular"}[metric]
        assert dict(file.attrs) == {
            "type": "dense",
            "distance": name,
            "dimension": 9,
            "point_type": "float",
        }
        assert np.array_equal(file["train"], BASE.astype("f4"))
        assert np.array_equal(file["test"], QUERIES.astype("f4"))
        ids, values = truth(file["train"][:], file["test"][:], metric)
        assert np.array_equal(file["neighbors"], ids)
        stored = {"l2": np.sqrt, "ip": np.negative, "cosine": np.array}[metric](values)
        assert np.allclose(file["distances"], stored, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("dtype", "suffix"), [("u1", "u8bin"), ("i1", "i8bin"), ("f2", "fbin")])
def test_big_ann(tmp_path, dtype, suffix):
    base, queries = (abs(BASE) * 25).astype(dtype), (abs(QUERIES) * 25).astype(dtype)
    flags = "--rows", 300, "--query-rows", 7
    out = export(tmp_path, "big-ann", "l2", *flags, base=base, queries=queries)
    assert np.array_equal(vectors.load(out / f"base.{suffix}"), base[:300])
    assert np.array_equal(vectors.load(out / f"query.{suffix}"), queries[:7])
    ids, distances = truth(base[:300], queries[:7], "l2")
    words = np.fromfile(out / "groundtruth.bin", "<u4")
    assert words[:702].tolist() == [7, 100, *ids.ravel()]
    assert np.array_equal(words[702:].view("<f4"), distances.astype("f4").ravel())


@pytest.mark.parametrize("metric", METRICS)
def test_cuvs_bench(tmp_path, metric):
    out = export(tmp_path, "cuvs-bench", metric)
    [settings] = yaml.safe_load((out / "dataset.yaml").read_text())
    name = {"l2": "euclidean", "ip": "inner_product", "cosine": "cosine"}[metric]
    assert (settings["name"], settings["dims"], settings["distance"]) == ("it's", 9, name)
    base, queries = (vectors.load(tmp_path / settings[f"{key}_file"]) for key in ("base", "query"))
    assert np.array_equal(base, BASE.astype("f4")) and np.array_equal(queries, QUERIES.astype("f4"))
    ids, distances = truth(base, queries, metric)
    stored = np.fromfile(tmp_path / settings["groundtruth_neighbors_file"], "<i4")
    assert stored.tolist() == [20, 100, *ids.ravel()]
    assert np.allclose(vectors.load(out / "groundtruth.distances.fbin"), distances, rtol=1e-6)


@pytest.mark.skipif(
    not (BUILD / "lib/vecbench/parquet.format").exists(), reason="needs scripts/plugins parquet"
)
def test_vectordbbench(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    out = export(tmp_path, "vectordbbench", "cosine")
    base, queries = BASE.astype("f4"), QUERIES.astype("f4")
    for name, column, rows in [
        ("train", "emb", base),
        ("test", "emb", queries),
        ("neighbors", "neighbors_id", truth(base, queries, "cosine")[0]),
    ]:
        table = parquet.read_table(out / f"{name}.parquet")
        assert table.to_pydict() == {"id": list(range(len(rows))), column: rows.tolist()}
    vecbench("audit", out, "--metric", "cosine")


@pytest.mark.parametrize("tool", ["ann-benchmarks", "cuvs-bench"])
def test_a_failure_leaves_nothing_and_nothing_is_replaced(tmp_path, tool):
    spoiled = np.vstack([BASE, np.full(9, np.nan)])
    assert "row 500, column 0 is NaN" in export(tmp_path, tool, "l2", base=spoiled, status=1)
    assert "has 8 dimensions" in export(tmp_path, tool, "l2", queries=QUERIES[:, :8], status=1)
    assert "only 500 rows" in export(tmp_path, tool, "l2", "-k", 501, status=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.npy", "q.npy"]
    export(tmp_path, tool, "l2")
    assert "exists already" in export(tmp_path, tool, "l2", status=2)
