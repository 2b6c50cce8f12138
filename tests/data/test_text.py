"""CSV, TSV, GloVe, word2vec and JSON Lines, as NumPy and Python's own writers save them."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
import vectors
from support import vecbench

X = np.random.default_rng(1).standard_normal((40, 6)).astype("f4")
NAMES = [f"x{i}" for i in range(6)]
ROWS = [[str(value) for value in row] for row in X]
WORDS = ["the", ",", '"', "7", "#", "nan", "é", "(", "[1"] + [f"w{i}" for i in range(31)]


def table(rows, header=None, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def savetxt(array, **options):
    np.savetxt(text := io.StringIO(), array, **options)
    return text.getvalue()


def numbered(rows):
    return [[i, *row] for i, row in enumerate(rows)]


def glove(words=WORDS, end=""):
    return lines(f"{word} {' '.join(row)}{end}" for word, row in zip(words, ROWS, strict=True))


def jsonl(make):
    return lines(json.dumps(make(i, row)) for i, row in enumerate(X.tolist()))


def convert(folder, name, text, *flags, **options):
    (folder / name.split(":")[0]).write_bytes(text if isinstance(text, bytes) else text.encode())
    return vecbench("data", "convert", name, "out.npy", *flags, cwd=folder, **options)


def read(folder, name, text, *flags):
    convert(folder, name, text, *flags)
    return np.load(folder / "out.npy")


TEXT = 'say "hi",\r\n[1, 2] }'
COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
GOOD = {
    "plain.csv": table(ROWS),
    "no-last-break.csv": table(ROWS).rstrip(),
    "mac.csv": table(ROWS, NAMES, lineterminator="\r"),
    "spaced.csv": "\ufeff\n" + table(ROWS, NAMES).replace(",", " , ").replace("\n", "\n\n"),
    "titles.csv": "Vectors,,,,,\r\n,,,,,\r\nsep=,\r\n" + table(ROWS, NAMES),
    "excel-end.csv": table([*ROWS, *[[""] * 6] * 3], NAMES),
    "excel-gaps.csv": table(numbered(ROWS), ["id", *NAMES]).replace("\n7,", "\n,,,,,,\r\n7,"),
    "total.csv": table([*numbered(ROWS), ["Total", *X.sum(axis=0)]], ["id", *NAMES]),
    "vocabulary.csv": table([["w" if i != 9 else "total", *row] for i, row in enumerate(ROWS)]),
    "joined.csv": "".join(table(numbered(p), ["", *range(6)]) for p in (ROWS[:9], ROWS[9:])),
    "cell-numpy2.csv": table(numbered([f"[np.float32({'), np.float32('.join(r)})]"] for r in ROWS)),
    "glove-total.txt": glove([*WORDS[1:], "total"]),
    "trailing-comma.csv": table([[*row, ""] for row in ROWS]),
    "quoted.csv": table(numbered(ROWS), ["", *NAMES], quoting=csv.QUOTE_ALL),
    "pandas.csv": table(numbered(ROWS), ["", *range(6)]),
    "id.tsv": table(numbered(ROWS), ["doc_id", *NAMES], delimiter="\t"),
    "labels.csv": table([[f"doc{i}", TEXT, *row, "cat"] for i, row in enumerate(ROWS)]),
    "titled.csv": table([[f"doc | {i}", *row] for i, row in enumerate(ROWS)], ["title", *NAMES]),
    "german.csv": table(COMMAS, NAMES, delimiter=";"),
    "german-quoted.csv": table(COMMAS, NAMES),
    "savetxt.txt": savetxt(X, header="made in 2024"),
    "aligned.txt": savetxt(X, fmt="%20.9g"),
    "savetxt.csv": savetxt(X, delimiter=",", header=",".join(NAMES)),
    "cell.csv": table([[i, TEXT, row, 0.5] for i, row in enumerate(X.tolist())], list("abcd")),
    "cell-only.csv": table([[row] for row in X.tolist()], ["embedding"]),
    "cell-unquoted.csv": lines(f"{i},{row}" for i, row in enumerate(X.tolist())),
    "cell-numpy.csv": table(numbered([np.array2string(row, 30, 12)] for row in X)),
    "cell-postgres.tsv": lines(f"{i}\t{{{','.join(row)}}}" for i, row in enumerate(ROWS)),
    "cell-bare.tsv": lines(f"{i}\t{','.join(row)}" for i, row in enumerate(ROWS)),
    "glove.txt": glove(),
    "glove-840b.txt": glove([". . .", "at name@domain.com", *WORDS[2:]]),
    "glove.txt.gz": gzip.compress(glove().encode()),
    "fasttext.vec": "40 6\n" + glove(end=" "),
    "node2vec.txt": "40 6\n" + glove(range(40)),
    "arrays.jsonl": jsonl(lambda i, row: row),
    "objects.jsonl": jsonl(lambda i, row: {"t": TEXT + "\\", "m": {"v": [1]}, "v": row, "id": i}),
    "strings.ndjson": jsonl(lambda i, row: {"tags": ["a"], "v": str(row)}),
}


@pytest.mark.parametrize("name", GOOD)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    got = read(tmp_path, name, GOOD[name])
    assert got.dtype == "f4" and np.array_equal(got, X)


COUNTING = np.vstack([np.arange(6), X])
WITH_IDS = np.column_stack([np.arange(40), X])
PAIRS = X[:, :2].tolist()
TOTALLED = table([*(["doc", *row] for row in ROWS), ["Total:", *ROWS[0]], [""] * 7])
LEVELS = table([range(6), *ROWS], ["emb"] * 6)
AMBIGUOUS = [
    ("a.csv", TOTALLED, {"totals=skip": X, "totals=keep": np.vstack([X, X[0]])}),
    ("a.csv", table(ROWS, [0, 2, 3, 7, 8, 9]), {"header=yes": X}),
    ("a.csv", table(ROWS, np.arange(6.0).tolist()), {"header=yes": X, "header=no": COUNTING}),
    ("a.csv", LEVELS, {"skip=1:header=yes": X, "header=yes": COUNTING}),
    ("a.csv", table(numbered(ROWS)), {"columns=2-7": X, "columns=1-7": WITH_IDS}),
    ("a.txt", savetxt(WITH_IDS), {"columns=2-7": X, "columns=1-7": WITH_IDS}),
    ("a.csv", table([[*row, i % 2] for i, row in enumerate(ROWS)]), {"columns=1-6": X}),
    ("a.csv", table([[0.5, *row] for row in ROWS], ["price", *NAMES]), {"columns=2-7": X}),
    ("a.csv", table([[f"${i}.5", *row] for i, row in enumerate(ROWS)]), {"columns=2-7": X}),
    ("a.csv", table([[f"doc {i}.5", *row] for i, row in enumerate(ROWS)]), {"columns=2-7": X}),
    ("a.csv", "7,5,5\n8,5,6\n", {"columns=2-3": [[5, 5], [5, 6]]}),
    ("a.csv", table(ROWS, range(6)), {"header=yes": X, "header=no": COUNTING}),
    ("a.csv", "1,250;2,500\n3,750;4,125\n", {"decimal=comma": [[1.25, 2.5], [3.75, 4.125]]}),
    ("a.csv", table(zip(X.tolist(), PAIRS, strict=True)), {"columns=1": X}),
]


@pytest.mark.parametrize(("name", "text", "answers"), AMBIGUOUS, ids=range(len(AMBIGUOUS)))
def test_an_ambiguous_file_is_refused_with_the_names_that_settle_it(tmp_path, name, text, answers):
    message = convert(tmp_path, name, text, status=2).stderr
    for option, expected in answers.items():
        assert f"{name}:{option}" in message
        assert np.array_equal(read(tmp_path, f"{name}:{option}", text), expected)


def test_a_column_or_field_is_picked_by_name(tmp_path):
    text = jsonl(lambda i, row: {"tokens": [1, 2], "emb": row})
    assert "one of: tokens, emb" in convert(tmp_path, "a.jsonl", text, status=2).stderr
    assert np.array_equal(read(tmp_path, "a.jsonl:emb", text), X)
    text = "made in,2024\n" + table(zip(PAIRS, X.tolist(), strict=True), ["xy", "emb"])
    assert np.array_equal(read(tmp_path, "a.csv:skip=1:emb", text), X)


def spoiled(row, cells, header=None):
    return table([*ROWS[:row], cells, *ROWS[row + 1 :]], header)


BAD = [
    ("a.csv", spoiled(0, ROWS[0][1:]), "line 1 (row 0): has 5 columns, expected 6"),
    ("a.csv", spoiled(39, [*ROWS[0], 1], NAMES), "line 41 (row 39): has 7 columns, expected 6"),
    ("a.csv", spoiled(0, ["NA", *ROWS[0][1:]]), "line 1 (row 0): column 1 is 'NA', not a number"),
    ("a.csv", spoiled(0, [""] * 6), "line 1 (row 0): every cell is empty"),
    ("a.csv:2-", table(numbered(ROWS)).replace("\n7,", "\nSum,"), "(row 7): may hold totals"),
    ("a.csv", spoiled(0, ["", *"mmmmm"], NAMES), "line 2 (row 0): column 1 is empty"),
    ("a.csv", spoiled(38, [""] * 6), "line 39 (row 38): every cell is empty"),
    ("a.csv", spoiled(0, ["NA"] * 6, NAMES), "line 2 (row 0): column 1 is 'NA'"),
    ("a.csv", spoiled(5, [*ROWS[0][1:], ""]), "line 6 (row 5): column 6 is empty"),
    ("a.csv", spoiled(5, [1, 2, "nan", 4, 5, 6]), "row 5, column 2 is NaN"),
    ("a.csv", spoiled(5, [1, 2, "1e39", 4, 5, 6]), "column 3 is 1e39, which does not fit float32"),
    ("a.csv", spoiled(5, [1, 2, 2**24 + 1, 4, 5, 6]), "does not fit float32; add :dtype=float64"),
    ("a.csv", table(ROWS) + '"1,2\n', "line 41: a quote is never closed"),
    ("a.csv", 'id,v\na,\nb,"[1, 2]"\nc,"[3, 4]"\n', "line 2 (row 0): column 2 is empty"),
    ("a.csv", 'id,v\n"a\nb","[1, 2]"\nc,"[3]"\n', "line 4 (row 1): the vector has 1 dimensions"),
    ("a.csv", 'a,"[n/a, 2]"\nb,"[1, 2]"\nc,"[3, 4]"\n', "value 1 of the vector is 'n/a'"),
    ("a.csv", table([[np.zeros(2000)]]), "where NumPy left values out"),
    ("a.csv", table(ROWS).encode("utf-16"), "save it as UTF-8"),
    ("a.csv", "", "has no rows of numbers"),
    ("a.csv:colums=1", table(ROWS), "columns"),
    ("a.csv:columns=2-7", table(ROWS), "range within 1-6"),
    ("a.txt", glove() + "w 1 2 3 4 5 6 7\n", "line 41 (row 40): has 8 columns, expected 7"),
    ("a.txt", glove(end=" ") + "w 1 2 3 4 5 \n", "line 41 (row 40): has 6 columns, expected 7"),
    ("a.txt", glove() + "w NA 2 3 4 5 6\n", "column 2 is 'NA'"),
    ("a.vec", "41 6\n" + glove(), "its first line says 41 rows, but it has 40"),
    ("a.vec", "39 6\n" + glove(), "its first line says 39 rows, but it has 40"),
    ("a.jsonl", '{"v": null}\n{"v": [1]}\n', "line 1 (row 0): the vector is 'null', not an array"),
    ("a.jsonl", "[1, 2]\n[1, null]\n", "line 2 (row 1): value 2 of the vector is 'null'"),
    ("a.jsonl", "[1, 2]\n[1, 2, 3]\n", "has 3 dimensions, expected 2"),
    ("a.jsonl", "[1, 2]\n[1, 2", "its bracket is never closed"),
    ("a.jsonl", '{"v": [1]}\n{"w": 1}\n', "line 2 (row 1): has no field 'v'"),
    ("a.jsonl", '{"v": [1]}{"v": [2]}\n', "has more text after its JSON value"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD, ids=range(len(BAD)))
def test_a_bad_file_names_the_place_and_leaves_no_output(tmp_path, name, text, message):
    result = convert(tmp_path, name, text, status=None)
    assert result.returncode in (1, 2) and message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name.split(":")[0]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numbers_get_the_values_that_python_gives_them(tmp_path, dtype):
    random = np.random.default_rng(2)
    floats = (random.standard_normal(3000) * 10 ** random.uniform(-46, 37, 3000)).astype("f4")
    halfway = (floats.astype("f8") + np.nextafter(floats, np.float32(np.inf))) / 2
    cells = ["-0.0", "+1.", ".5", "1E3", "1e-400", "0e99", "0." + "0" * 30 + "1", "007"]
    for value in [*halfway, *random.standard_normal(3000)]:
        digits = random.integers(1, 25)
        cells += [f"{value:.{digits}e}", f"{value:.{digits}f}", f"{value:.18e}", repr(float(value))]
    text = table(np.reshape(cells, (-1, 4)))
    expected = np.array([float(cell) for cell in cells]).astype(dtype)
    assert read(tmp_path, f"a.csv:1-:dtype={dtype}", text).tobytes() == expected.tobytes()


def test_a_large_file_is_counted_sampled_and_blamed_in_order(tmp_path):
    big = np.random.default_rng(3).integers(0, 256, (6000, 16)).astype("f4")
    rows = [["two\nlines" * 100, *row] for row in big.astype(int).tolist()]
    assert np.array_equal(read(tmp_path, "a.csv", table(rows)), big)
    vectors.save(tmp_path / "a.fbin", big)
    for name in ("a.csv", "a.fbin"):
        vecbench("data", "sample", name, f"{name}.npy", "--rows", 7, cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "a.csv.npy"), np.load(tmp_path / "a.fbin.npy"))
    rows[5000][3] = rows[5900][1] = "x"
    assert np.array_equal(read(tmp_path, "a.csv", table(rows), "--rows", 5000), big[:5000])
    message = convert(tmp_path, "a.csv", table(rows), status=1).stderr
    assert "line 505001 (row 5000): column 4 is 'x'" in message


def test_empty_rows_may_outlast_what_is_read_at_once(tmp_path):
    text = table(ROWS) + ",,,,,\n" * 500_000
    assert np.array_equal(read(tmp_path, "a.csv", text), X)
    message = convert(tmp_path, "a.csv", text + table(ROWS), status=1).stderr
    assert "line 41 (row 40): every cell is empty" in message


def test_other_fields_may_hold_what_only_python_writes(tmp_path):
    text = json.dumps({"score": float("nan"), "about": {"a": ['"]', float("inf")]}, "v": [1, 2]})
    assert read(tmp_path, "a.jsonl", text).tolist() == [[1, 2]]


def test_a_row_may_be_longer_than_what_is_read_at_once(tmp_path):
    wide = np.arange(2 * 400_000).reshape(2, -1)
    assert np.array_equal(read(tmp_path, "a.jsonl", lines(wide.tolist())), wide)


def test_options_work_in_commands_and_experiments(tmp_path):
    (tmp_path / "a.csv").write_text(table(numbered(ROWS)))
    (tmp_path / "q.jsonl").write_text(jsonl(lambda i, row: row))
    distances = ((X[:, None].astype("f8") - X) ** 2).sum(axis=2)
    (tmp_path / "t.csv").write_text(table(np.argsort(distances)[:, :3]))
    files = ["a.csv:columns=2-", "q.jsonl"]
    vecbench("truth", *files, "-k", 3, "--metric", "l2", "-o", "t.npy", cwd=tmp_path)
    score = vecbench("recall", "t.npy", "t.csv:columns=1-", "-k", 3, "--json", cwd=tmp_path)
    assert json.loads(score.stdout)["recall"] == 1
    (tmp_path / "e.yaml").write_text(
        "name: e\nmetric: l2\nk: 3\ntime: 0.01s\nengines: [flat]\ndatasets:\n"
        "  - {base: 'a.csv:columns=2-', query: q.jsonl, truth: 't.csv:columns=1-'}\n"
    )
    vecbench("run", tmp_path / "e.yaml", "-o", tmp_path / "out")
    case = json.loads((tmp_path / "out/results.jsonl").read_text().splitlines()[-1])
    assert case["status"] == "ok" and case["summary"]["recall"] == 1
