"""Experiment files: what they expand to, how the command line changes them, what is refused."""

import itertools
import os

import numpy as np
import pytest
from experiment_files import TINY, listed, records, run
from support import ROOT, vecbench
from vectors import save


def test_every_combination_is_one_case(tmp_path):
    text = TINY.replace("500", "[100K, 1e6, 2_000_000, 1M]") + "k: 10..30 by 10\nbatch: [2, 8]\n"
    cases = [line[line.index("gaussian") :] for line in listed(tmp_path, text)]
    assert cases == [
        f"gaussian {rows} x 8 l2 k={k} batch={batch} flat"
        for rows, k, batch in itertools.product([100_000, 10**6, 2 * 10**6], [10, 20, 30], [2, 8])
    ]
    assert not (tmp_path / "out").exists()


def test_an_engine_overrides_its_dataset_and_that_the_top(tmp_path):
    text = TINY.replace("    dim: 8\n", "    dim: 8\n    k: 2\n")
    cases = listed(tmp_path, text + "  - {engine: flat-int8, k: 3}\nk: 1\n")
    assert [line.split("l2 ")[1] for line in cases] == ["k=2 flat", "k=3 flat-int8"]


def test_the_command_line_cuts_and_changes_an_experiment(tmp_path):
    text = TINY + "    \n  - engine: flat\n    label: plain\n    set:\n      screen: ${how}\n"
    text += "variables: {how: [on, off]}\n"
    assert len(listed(tmp_path, text)) == 3
    options = ["--engine", "plain", "--with", "how=off", "--with", "rows=20,30"]
    cases = listed(tmp_path, text, *options, "--with", "filter=none,uniform:0.5")
    assert [line[line.index("gaussian") :] for line in cases] == [
        f"gaussian {rows} x 8 l2 k=10 {mask}flat screen=off"
        for rows in (20, 30)
        for mask in ("", "uniform:0.5 ")
    ]
    assert listed(tmp_path, text, "--with", "screen=on")[1].endswith("flat screen=on")


def test_an_engine_is_picked_out_of_an_entry_with_several(tmp_path):
    text = TINY + "  - {engine: [graph, flat-int8], label: both}\n"
    assert [line.split()[-1] for line in listed(tmp_path, text, "--engine", "flat-int8")] == [
        "flat-int8"
    ]
    assert len(listed(tmp_path, text, "--engine", "both")) == 2


def test_words_that_yaml_reads_otherwise_keep_their_meaning(tmp_path):
    cases = listed(tmp_path, TINY + "  - null\n  - {engine: null, k: 1}\ncolumns: [a, b]\n")
    assert [line.split("l2 ")[1] for line in cases] == ["k=10 flat", "k=10 null", "k=1 null"]
    run(tmp_path, TINY + f"cpus: {sorted(os.sched_getaffinity(0))}")
    assert len(records(tmp_path / "out", "case")) == 1


def test_paths_count_from_the_file_or_from_the_command_line(tmp_path):
    (tmp_path / "sub").mkdir()
    np.save(tmp_path / "sub" / "a.npy", np.ones((40, 3), "f4"))
    np.save(tmp_path / "a.npy", np.ones((50, 5), "f4"))
    text = "metric: l2\nengines: flat\ndatasets: {base: a.npy, query: a.npy}"
    (tmp_path / "sub" / "x.yaml").write_text(text)
    words = ["run", "sub/x.yaml", "--dry-run"]
    assert "a.npy 40 x 3" in vecbench(*words, cwd=tmp_path).stdout
    changes = ["--with", "base=a.npy", "--with", "hold-out=10"]
    assert "a.npy 40 x 5" in vecbench(*words, *changes, cwd=tmp_path).stdout


def test_a_dry_run_gives_needs_and_says_what_cannot_fit(tmp_path):
    text = TINY.replace("500", "[1M, 1B]").replace("dim: 8", "dim: 1024")
    small, large = listed(tmp_path, text, "--memory", "16G")
    memory, _, disk, unit = small.split()[:4]
    assert 3.8 < float(memory) < 8 and (disk, unit) == ("3.8", "GiB")  # 4.096e9 bytes of rows
    assert "unsupported: needs about" in large and "of memory" in large


def test_a_dry_run_counts_a_shared_index_once(tmp_path):
    text = TINY + "  - {engine: graph, recall: 0.9}\n  - {engine: graph, search: {itopk_size: 9}}\n"
    text += "  - {engine: graph, set: {graph_degree: 8}}\n"
    assert [line.split()[2] == "-" for line in listed(tmp_path, text)[1:]] == [False, True, False]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("rounds", "ruonds", "x.yaml:3: unknown key 'ruonds'; did you mean 'rounds'?"),
        ("dim", "dims", "x.yaml:7: unknown key 'dims'; did you mean 'dim'?"),
        ("- flat", "- falt", "x.yaml:10: unknown engine 'falt'; did you mean 'flat'?"),
        ("- flat", "- {engine: flat, set: {scren: off}}", "did you mean 'screen'?"),
        ("- flat", "- name: flat", "x.yaml:10: an entry of engines needs 'engine: NAME'"),
        ("l2", "cos", "did you mean 'cosine'?"),
        ("l2", "cosin", "x.yaml:1: metric: unknown value 'cosin'; did you mean 'cosine'?"),
        ("rounds: 2", "time: 1s", "x.yaml:3: duplicate key 'time', first on line 2"),
        ("rounds: 2", "filter: skew:1%", "x.yaml:3: filter 'skew:1%': unknown kind"),
        ("rounds: 2", "k: 501", "x.yaml:5: k is 501, but there are only 500 rows"),
        ("rounds: 2", "k: ${n}", "x.yaml:3: unknown variable 'n'"),
        ("rounds: 2", "k: 9..1", "x.yaml:3: a range rises"),
        ("rounds: 2", "k: []", "x.yaml:3: k has no value"),
        ("500", "1,000", "x.yaml:6: rows: '1,000' is not a whole number"),
        ("metric: l2", "k: 1", "x.yaml:5: the dataset needs a metric"),
        ("rounds: 2", "k: 1..600\nbatch: 1..600", "360000 cases; the limit is 250000"),
        ("rounds: 2", "k: 1..1e15", "ranges hold more than 250000 values"),
        ("engines:\n  - flat", "", "an experiment needs a list of engines"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, old, new, message):
    assert message in run(tmp_path, TINY.replace(old, new), status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "option, value, message",
    [
        ("--with", "row=5", "--with: unknown key 'row'; did you mean 'rows'?"),
        ("--with", "rows=many", "--with rows: rows: 'many' is not a whole number"),
        ("--engine", "flta", "unknown engine 'flta'; did you mean 'flat'?"),
        ("--dataset", "gauss", "did you mean 'gaussian'?"),
    ],
)
def test_mistakes_on_the_command_line_are_refused(tmp_path, option, value, message):
    assert message in run(tmp_path, TINY, option, value, status=2).stderr


@pytest.mark.parametrize(
    "name, cases",
    [
        ("smoke", 54),
        ("phase1", 3 * (4 * (10 + 4 * 5 + 2 * 2 + 8 * 2) + 2 * (8 * 5 + 4) + 7)),
        ("scale", 3 * (30 * (8 * (10 + 4 * 2 * 4) + 4 * 3 + 8 * 5 + 4) + 3 * 7)),
        ("gpu", 22),
        ("layers", 4 * 2 + (3 * 2 + 2) * 2 * 4 + 5 * 4 + 5 * 4),
        ("ivfflat", 8 * 16 * 4),
        ("ivfpq", 8 * 2 * 16 * 4),
        ("hnsw", 8 * 8 * 8 * 4),
    ],
)
def test_shipped_experiments_expand(tmp_path, name, cases):
    words = ["run", ROOT / "experiments" / f"{name}.yaml", "--dry-run"]
    if name == "scale":  # one of its five sizes
        words += ["--with", "rows=10K"]
        assert 5 * cases <= 250000
    if name in ("ivfflat", "ivfpq", "hnsw"):
        assert "--with base=VALUE" in vecbench(*words, status=2).stderr
        np.save(tmp_path / "a.npy", np.ones((200, 64), "f4"))
        words += ["--with", "base=a.npy", "--with", "query=a.npy"]
    assert f"Cases: {cases}," in vecbench(*words, cwd=tmp_path).stdout


def test_the_public_experiment_finds_its_files(tmp_path):
    (tmp_path / "wiki_all_1M").mkdir()
    for name in ("base.1M.fbin", "queries.fbin"):
        save(tmp_path / "wiki_all_1M" / name, np.ones((200, 8), "f4"))
    words = ["run", ROOT / "experiments" / "public.yaml", "--dry-run", "--with", "data=."]
    assert "fashion-mnist-784" in vecbench(*words, cwd=tmp_path, status=1).stderr
    assert "Cases: 60," in vecbench(*words, "--dataset", "wiki-all-1m", cwd=tmp_path).stdout
