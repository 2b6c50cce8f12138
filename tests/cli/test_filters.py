"""Filters, seen through `truth --filter` and checked against NumPy, SQLite and OpenSearch."""

import csv
import os
import random
import sqlite3

import h5py
import numpy as np
import pytest
from support import ISAS, real_data, vecbench
from vectors import save_spmat

ROWS = 400


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(1)
    centres = 6 * rng.normal(size=(20, 12))
    base = centres[np.arange(ROWS) % 20] + rng.normal(size=(ROWS, 12))
    np.save(tmp_path / "base.npy", base.astype("f4"))
    np.save(tmp_path / "query.npy", rng.normal(size=(30, 12)).astype("f4"))
    return tmp_path


def truth(folder, text, *options, k=ROWS, **run_options):
    words = ["truth", "base.npy", "query.npy", "-o", "out.npy", "-k", k, "--metric", "l2"]
    result = vecbench(*words, "--filter", text, *options, cwd=folder, **run_options)
    return result.stderr if result.returncode else np.load(folder / "out.npy")


def passing(folder, text, *options, **run_options):
    ids = truth(folder, text, *options, **run_options)[0]
    return set(ids[ids >= 0].tolist())


def nearest(folder, query, rows, k):
    base, queries = np.load(folder / "base.npy"), np.load(folder / "query.npy")
    distance = ((base.astype("f8") - queries[query]) ** 2).sum(axis=1)
    return (sorted(rows, key=lambda row: distance[row]) + [-1] * k)[:k]


@pytest.mark.parametrize("kind", ["uniform", "skewed"])
def test_a_share_passes_that_many_rows_on_every_machine(data, kind):
    for share, count in [("100%", 400), ("0.1", 40), ("1%", 4), ("0.01%", 1)]:
        assert len(passing(data, f"{kind}:{share}")) == count
    rows = passing(data, f"{kind}:10%")
    assert truth(data, f"{kind}:10%", k=5)[7].tolist() == nearest(data, 7, rows, 5)
    assert passing(data, f"{kind}:10%:1") != rows
    for threads, isa in enumerate(ISAS, 1):
        env = {"VECBENCH_ISA": isa, "OMP_NUM_THREADS": str(threads)}
        assert passing(data, f"{kind}:10%", env=env) == rows


def test_skewed_rows_crowd_into_few_clusters(data):
    assert len({row % 20 for row in passing(data, "skewed:10%")}) <= 5
    assert len({row % 20 for row in passing(data, "uniform:10%")}) >= 14


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice(["{} and {}", "{} OR {}", "not ({} or {})", "({} or {})"]).format(
            left, right
        )
    sign = rng.choice(["=", "!=", "<", "<=", ">", ">="])
    return rng.choice(
        [
            f"age {sign} {rng.randrange(-5, 10)}",
            f"day {sign} '2024-03-1{rng.randrange(10)}'",
            "age not between 0 and 4.5",
            "color in ('red', 'it''s, \"odd\"')",
            "color != 'sky blue'",
            "color is null",
            "age is not null",
        ]
    )


def test_predicates_agree_with_sqlite(data):
    rng = random.Random(2)
    colors = ["red", "sky blue", 'it\'s, "odd"', None]
    rows = [
        (rng.choice(colors), rng.choice([*range(-5, 10), None]), f"2024-03-1{rng.randrange(10)}")
        for _ in range(ROWS)
    ]
    with open(data / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("color", "age", "day"), *rows])
    database = sqlite3.connect(":memory:")
    database.execute("create table t (color, age, day)")
    database.executemany("insert into t values (?, ?, ?)", rows)
    for _ in range(40):
        text = random_condition(rng, 3)
        expected = {row for (row,) in database.execute(f"select rowid - 1 from t where {text}")}
        if expected:
            assert passing(data, text, "--attributes", "a.csv") == expected, text
        else:
            assert "no row passes" in truth(data, text, "--attributes", "a.csv", status=1)


TABLE = "path,n\n" + "".join(f"/a/{'b' * (row % 3)},{row}\n" for row in range(ROWS))
SAVED_AS = {
    "clean": TABLE,
    "excel": "\ufeff" + TABLE.replace("\n", "\r\n").replace(",", ";").replace("path", "Path"),
    "title and gaps": "Export\n\n" + TABLE.replace(",7\n", ",7\n,\n\n") + ",\n",
    "tabs and spaces": TABLE.replace(",", " \t ").rstrip(),
    "utf-16": TABLE.replace(",", "\t"),
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(data, style):
    (data / "a.csv").write_text(SAVED_AS[style], style if style == "utf-16" else "utf-8")
    found = passing(data, "path under /a/b and n < 12", "--attributes", "a.csv")
    assert found == {1, 4, 7, 10}


def test_a_row_with_nothing_set_keeps_its_place(data):
    (data / "a.csv").write_text("n\n\n" + "".join(f"{row}\n" for row in range(1, ROWS)))
    assert passing(data, "n is null or n = 9", "--attributes", "a.csv") == {0, 9}


def test_accents_match_in_either_unicode_form(data):
    (data / "a.csv").write_text("city\nZu\u0308rich\nZ\u00fcrich\n" + "Zurich\n" * (ROWS - 2))
    assert passing(data, "city = Z\u00fcrich", "--attributes", "a.csv") == {0, 1}


def test_text_that_is_not_utf8_matches_byte_for_byte(data):
    cells = [b"caf\xe9", b"caf\xfc", "caf\u00e9".encode()] + [b""] * (ROWS - 3)
    with h5py.File(data / "a.h5", "w") as file:
        file["attributes"] = np.array(cells)
    for row, value in enumerate(cells[:3]):
        assert passing(data, f"c1 = {os.fsdecode(value)}", "--attributes", "a.h5") == {row}


def test_arrays_serve_as_tables(data):
    big = 2**62 + np.arange(ROWS)
    np.save(data / "ids.npy", big)
    assert passing(data, f"c1 = {big[5]}", "--attributes", "ids.npy") == {5}
    with h5py.File(data / "a.h5", "w") as file:
        file["attributes"] = [[f"é{row % 100}", "x"] for row in range(ROWS)]
        file["price"] = (np.arange(ROWS) / 10).astype("f4")
    assert passing(data, "a = é3", "--attributes", "a.h5", "--columns", "a, b") == {
        3,
        103,
        203,
        303,
    }
    assert passing(data, "c1 <= 0.1", "--attributes", "a.h5:price") == {0, 1}


@pytest.mark.parametrize(
    "text, table, status, message",
    [
        ("unifrom:1%", "", 2, "did you mean 'uniform'"),
        ("uniform:10", "", 2, "at most 1"),
        ("n = 1 2", "", 2, "expected 'and' or 'or'"),
        ("n < abc", "", 2, "expected a number"),
        ("(" * 40 + "n = 1" + ")" * 40, "", 2, "32 deep"),
        ("pth = x", TABLE, 2, "a.csv:1: unknown column 'pth'; did you mean 'path'"),
        ("path = /A/b", TABLE, 2, "did you mean '/a/b'"),
        ("n > 1", TABLE.replace(",7\n", ',"7,5"\n'), 1, "a.csv:9: n is '7,5', which is not"),
        ("n > 1", TABLE.replace(",7\n", ",7,5\n"), 1, "a.csv:9: 3 cells"),
        ("n > 1", TABLE.replace(",7\n", ',"7\n'), 1, "a.csv:9: a quote is never closed"),
        ("n > 1", TABLE + "total,9\n", 1, "has 401 rows for 400 vectors"),
        ("n > 1", "n\n2\n", 1, "has 1 rows for 400 vectors"),
        ("n > 1", "n\né", 1, "a.csv:2: not UTF-8"),
        ("n > 1", "n\n2\0", 1, "a.csv:2: a zero byte"),
        ("path != “/a/b”", TABLE, 2, "curly quote"),
        ("path not in (x, `/a/b`)", TABLE, 2, "backtick"),
        ("path !=\u00a0/a/b", TABLE, 2, "no-break space"),
        ("path != /a/b;", TABLE, 2, "ends with ';'"),
    ],
    ids=range(18),
)
def test_bad_filters_and_tables_are_explained(data, text, table, status, message):
    (data / "a.csv").write_bytes(table.encode("latin-1"))
    assert message in truth(data, text, "--attributes", "a.csv", status=status)
    assert not (data / "out.npy").exists()


def test_each_query_gets_the_rows_that_have_all_its_tags(data):
    rng = random.Random(3)
    tags = [rng.choices(range(11), k=rng.randrange(5)) for _ in range(ROWS)]
    asked = [[11], [], *(rng.choices(range(11), k=rng.randrange(1, 4)) for _ in range(28))]
    save_spmat(data / "b.spmat", tags)
    save_spmat(data / "q.spmat", asked)
    found = truth(data, "tags:b.spmat,q.spmat", k=10)
    for query, wanted in enumerate(asked):
        rows = [row for row in range(ROWS) if set(wanted) <= set(tags[row])]
        assert found[query].tolist() == nearest(data, query, rows, 10)

    save_spmat(data / "q.spmat", asked, columns=11)
    assert "q.spmat: row 0 has tag 11" in truth(data, "tags:b.spmat,q.spmat", status=1)
    (data / "b.spmat").write_bytes((data / "b.spmat").read_bytes()[:-4])
    assert "b.spmat: not a whole spmat file" in truth(data, "tags:b.spmat,q.spmat", status=1)


OPENSEARCH_RULES = [
    "color = red and age >= 20",
    "(color = blue or color is null) and taste = salty",
    "color is not null and taste is not null and age between 20 and 80",
    "color in (green, blue) and taste = bitter and age between 30 and 60",
    "color in (green, blue, yellow) or taste = sweet or age between 30 and 70",
]


@pytest.mark.parametrize("number, text", list(enumerate(OPENSEARCH_RULES, 1)))
def test_opensearch_filtered_truth_is_reproduced(tmp_path, number, text):
    vectors = real_data("vectors/opensearch/data-with-attr.hdf5")
    words = ["truth", vectors, vectors, "-o", tmp_path / "out.npy", "-k", 600, "--metric", "l2"]
    vecbench(*words, "--filter", text, "--columns", "color,taste,age")
    ours = np.load(tmp_path / "out.npy")
    with h5py.File(vectors.with_name("data-with-attr-with-filters.hdf5")) as file:
        theirs = file[f"neighbors_filter_{number}"][:]
    assert np.array_equal(np.sort(ours), np.sort(theirs))
    assert (ours == theirs).all(axis=1).sum() >= 99
    with h5py.File(vectors) as file:  # theirs is ranked in float32, so near-ties may swap
        distance = ((file["test"][:][:, None].astype("f8") - file["train"][:]) ** 2).sum(axis=2)
    by_rank = [np.take_along_axis(distance, ids, axis=1) for ids in (ours, theirs)]
    np.testing.assert_allclose(*by_rank, rtol=1e-6)
