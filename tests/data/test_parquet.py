"""Parquet files that pyarrow writes, and VectorDBBench's folders."""

import json

import numpy as np
import pytest
import vectors
from converting import read, refusal
from support import BUILD, vecbench

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/vecbench/parquet.format").exists(), reason="needs scripts/plugins parquet"
)

RANDOM = np.random.default_rng(1)
X = RANDOM.standard_normal((3000, 13)).astype("f4")
QUERIES = RANDOM.standard_normal((20, 13)).astype("f4")
IDS = RANDOM.permutation(3000) * 7 + 2**33
NEAREST = np.argsort(((QUERIES[:, None].astype("f8") - X) ** 2).sum(axis=2))[:, :10]


def write(path, options=None, **columns):
    pq.write_table(pa.table(columns), path, **(options or {}))
    return path


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
)
def test_every_type_is_read_and_written(tmp_path, dtype):
    rows = (X * 25 + (120 if "u" in dtype else 0)).astype(dtype)
    got = read(write(tmp_path / "a.parquet", text=["a"] * 3000, embedding=list(rows)))
    assert got.dtype == dtype and np.array_equal(got, rows)
    vecbench("data", "convert", tmp_path / "out.npy", tmp_path / "b.parquet")
    table = pq.read_table(tmp_path / "b.parquet")
    assert table["id"].to_pylist() == list(range(3000))
    assert table["emb"].to_pylist() == rows.tolist()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.large_list(pa.float32()), {"compression": "zstd", "row_group_size": 700}),
        (pa.list_(pa.float32(), 13), {"data_page_version": "2.0", "data_page_size": 999}),
        (pa.list_(pa.field("item", pa.float32(), False)), {"use_compliant_nested_type": False}),
    ],
)
def test_kinds_of_list_are_read_whole_and_sampled(tmp_path, kind, options):
    path = write(tmp_path / "a.parquet", options, emb=pa.array(X.tolist(), kind))
    assert np.array_equal(read(path), X)
    for rows in (3, 900):
        for name in ("a.parquet", "out.npy"):
            vecbench("data", "sample", name, f"{name}.fbin", "--rows", rows, cwd=tmp_path)
        assert np.array_equal(*(vectors.load(file) for file in tmp_path.glob("*.fbin")))


def test_one_of_several_lists_is_picked_by_name(tmp_path):
    path = write(tmp_path / "a.parquet", a=list(X[:, :2]), b=[{"v": row} for row in X])
    assert "a.parquet:NAME with one of: a, b.v" in refusal(path, 2)
    assert np.array_equal(read(tmp_path / "a.parquet:b.v"), X)


@pytest.mark.parametrize(
    ("row", "value", "message"),
    [
        (0, None, "row 0 of 'emb' is null"),
        (1260, None, "row 1260 of 'emb' is null"),
        (5, [], "row 5 of 'emb' is null or empty"),
        (5, [1.0] * 12 + [None], "row 5 of 'emb' has a null value"),
        (5, [1.0] * 12, "row 5 has 12 dimensions, expected 13"),
        (2999, [1.0] * 14, "row 2999 has 14 dimensions, expected 13"),
        (2999, [1.0] * 12, "row 2999 has 12 dimensions, expected 13"),
    ],
)
def test_nulls_and_ragged_rows_are_named(tmp_path, row, value, message):
    rows = X.tolist()
    rows[row] = value
    assert message in refusal(write(tmp_path / "a.parquet", emb=rows))


def test_a_column_for_each_dimension(tmp_path):
    values = {str(i): column for i, column in enumerate(X.T.copy())}
    path, options = tmp_path / "a.parquet", {"row_group_size": 1300}
    write(path, options, text=["a"] * 3000, **values, __index_level_0__=IDS)
    assert np.array_equal(read(path), X)
    for rows in (2, 900):
        for name in ("a.parquet", "out.npy"):
            vecbench("data", "sample", name, f"{name}.fbin", "--rows", rows, cwd=tmp_path)
        assert np.array_equal(*(vectors.load(file) for file in tmp_path.glob("*.fbin")))
    assert "a.parquet:columns=1-13 to leave it out" in refusal(write(path, **values, y=IDS), 2)
    assert np.array_equal(read(tmp_path / "a.parquet:columns=1-13"), X)
    assert "'y' holds int64 values, but" in refusal(tmp_path / "a.parquet:columns=1-")
    values["7"] = pa.array(values["7"], mask=np.arange(3000) == 2000)
    assert "row 2000 of '7' is null" in refusal(write(path, **values))


@pytest.mark.parametrize(
    ("ids", "message"), [([5, 6, 5], "both have the id 5"), ([-1, 1, 2], "-1")]
)
def test_truth_is_not_written_in_ids_that_name_no_one_row(tmp_path, ids, message):
    base = write(tmp_path / "a.parquet", id=ids, emb=list(X[:3]))
    flags = "-k", 1, "--metric", "l2", "-o", tmp_path / "t.parquet"
    assert message in vecbench("truth", base, base, *flags, status=1).stderr
    assert not (tmp_path / "t.parquet").exists()


def test_damage_is_refused(tmp_path):
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    data = bytearray(write(path := tmp_path / "a.parquet", options, emb=list(X)).read_bytes())
    path.write_bytes(data[:-20])
    assert "a.parquet: cannot read it as Parquet" in refusal(path)
    data[50_000] ^= 1
    path.write_bytes(data)
    assert "checksum" in refusal(path)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "set[1]").mkdir()
    for i, rows in enumerate(np.split(np.arange(3000), 3)):
        write(folder / f"train-0{i}-of-03.parquet", id=IDS[rows], emb=list(X[rows]))
    write(folder / "shuffle_train.parquet", id=IDS[::-1], emb=list(X[::-1]))
    write(folder / "test.parquet", id=range(20), emb=list(QUERIES))
    write(folder / "neighbors.parquet", id=range(20), neighbors_id=list(IDS[NEAREST]))
    return folder


def test_truth_names_ids_in_the_file_and_rows_in_vecbench(folder):
    assert np.array_equal(read(folder), X)
    assert np.array_equal(read(folder / "neighbors.parquet"), NEAREST)
    flags = "-k", 10, "--metric", "l2"
    for base in (folder, folder / "shuffle_train.parquet"):
        vecbench("truth", base, folder, *flags, "-o", out := folder.parent / "truth.parquet")
        assert pq.read_table(out)["neighbors_id"].to_pylist() == IDS[NEAREST].tolist()
        vecbench("audit", folder, "--base", base, "--query", folder, "--metric", "l2")
        measured = vecbench(
            "bench",
            base,
            folder,
            *flags,
            "--truth",
            folder,
            "--rounds",
            1,
            "--queries",
            20,
            "--json",
        )
        assert json.loads(measured.stdout)["summary"]["recall"] == 1


def test_a_spoiled_id_fails_the_audit_and_the_spot_check(folder):
    ids = IDS[NEAREST]
    ids[7, 3] = IDS[row := NEAREST[0, 0]]
    write(folder / "neighbors.parquet", id=range(20), neighbors_id=list(ids))
    found = json.loads(vecbench("audit", folder, "--metric", "l2", "--json", status=1).stdout)
    assert found["wrong"] == 1 and f"row 7, column 3: id {row} " in found["first_error"]
    refused = vecbench("bench", folder, folder, "--truth", folder, "--metric", "l2", status=1)
    assert "row 7 is not the 10 nearest" in refused.stderr


def test_python_takes_ids_from_the_base_that_it_is_given(vb, folder):
    base, truth = folder / "shuffle_train.parquet", folder / "neighbors.parquet"
    rows = 2999 - NEAREST
    assert vb.audit(truth, base, folder, "l2").identical == 20
    assert vb.recall(rows, truth, base=base, queries=folder, metric="l2") == 1
    assert np.array_equal(vb.read_truth(truth).ids, NEAREST)
    vb.write_truth(out := folder.parent / "t.parquet", vb.Neighbors(rows, None), "l2", base=base)
    assert pq.read_table(out)["neighbors_id"].to_pylist() == IDS[NEAREST].tolist()


def test_info_finds_the_queries_of_a_folder(folder):
    write(folder / "test.parquet", emb=list(np.vstack([QUERIES, X[[5, 2500]]])))
    facts = json.loads(vecbench("data", "info", folder, "--json").stdout)
    assert (facts["rows"], facts["queries"], facts["queries_in_base"]) == (3000, 22, 2)
    assert not facts["hardness"]["own_rows"]


def test_a_fetch_deletes_the_shard_at_fault_and_then_recovers(folder, tmp_path):
    (mirror := tmp_path / "mirror").mkdir()
    served = folder.rename(mirror / "host")
    entry = {"name": "mine", "rows": 3000, "dim": 13, "metric": "l2", "base": "."}
    entry |= {"query": "test.parquet", "truth": "neighbors.parquet"}
    entry["files"] = [{"url": f"http://host/{file.name}"} for file in served.iterdir()]
    (catalogue := tmp_path / "sets.yaml").write_text(json.dumps([entry]))
    env = {"VECBENCH_CATALOGUE": str(catalogue), "VECBENCH_MIRROR": str(mirror)}
    command = "data", "fetch", "mine", "-o", tmp_path
    shard = served / "train-01-of-03.parquet"
    whole = shard.read_bytes()
    shard.write_bytes(b"<html>Sign in to this network</html>")
    assert shard.name in vecbench(*command, env=env, status=1).stderr
    shard.write_bytes(whole)
    vecbench(*command, env=env)
    vecbench("audit", tmp_path / "mine", "--metric", "l2")


def test_an_experiment_takes_a_folder(folder):
    (path := folder.parent / "e.yaml").write_text(
        "name: e\nmetric: l2\nk: 10\ntime: 0.01s\nengines: [flat]\n"
        "datasets: [{base: 'set[1]', truth: 'set[1]'}]\n"
    )
    vecbench("run", path, "-o", folder.parent / "out")
    case = json.loads((folder.parent / "out/results.jsonl").read_text().splitlines()[-1])
    assert case["status"] == "ok" and case["summary"]["recall"] == 1


def test_ids_and_shards_must_all_be_there(folder):
    truth = folder / "neighbors.parquet"
    write(truth, id=[0], neighbors_id=[[IDS[0], 5]])
    assert "row 0 names the id 5, which the base in" in refusal(truth)
    write(folder / "train-02-of-03.parquet", id=IDS[:1], emb=list(X[:1]))
    assert f"rows 0 and 2000 of the base both have the id {IDS[0]}" in refusal(truth)
    (folder / "train-01-of-03.parquet").unlink()
    for name in (folder, truth):
        assert "has 2 of the 3 shards" in refusal(name)


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_keeps_the_ids_that_its_truth_names(tmp_path, order):
    (old := tmp_path / "old").mkdir()
    (new := tmp_path / "new").mkdir()
    for shard, part in enumerate([slice(1000), slice(1000, None)]):
        write(old / f"train-0{shard}-of-02.parquet", id=IDS[part], emb=list(X[part]))
    write(old / "neighbors.parquet", id=range(20), neighbors_id=list(IDS[NEAREST]))
    for source, name in [(old, "train"), (old / "neighbors.parquet", "neighbors")][::order]:
        vecbench("data", "convert", source, new / f"{name}.parquet")
    assert pq.read_table(new / "train.parquet")["id"].to_pylist() == IDS.tolist()
    truth = pq.read_table(new / "neighbors.parquet")["neighbors_id"]
    assert truth.to_pylist() == IDS[NEAREST].tolist()


@pytest.mark.parametrize("words", ["convert", "convert --rows 9", "sample --rows 999"])
def test_each_row_keeps_its_id_across_blocks(tmp_path, words):
    ids = np.arange(300_000)[::-1]
    rows = pa.FixedSizeListArray.from_arrays(ids.repeat(3).astype("f4"), 3)
    write(tmp_path / "a.parquet", id=ids, emb=rows)
    vecbench("data", *words.split(), "a.parquet", "b.parquet", cwd=tmp_path)
    table = pq.read_table(tmp_path / "b.parquet")
    assert np.array_equal(table["id"], table["emb"].combine_chunks().flatten()[::3])
