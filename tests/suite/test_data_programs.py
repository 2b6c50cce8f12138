"""The drop-in `subset` and `randset`, and the defects of the programs that they replace."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import BUILD, ISAS, SANITIZED, run, vecbench
from vectors import VECS, load, save

SUBSET, RANDSET = BUILD / "suite/subset", BUILD / "suite/randset"
ROWS = np.arange(250, dtype="f4").reshape(125, 2) % 128


def refused(program, *arguments, **options):
    result = run(program, *arguments, status=1, **options)
    assert result.stdout == "" and result.stderr.startswith("ERROR: ")
    return result.stderr


@pytest.mark.parametrize("source", VECS)
@pytest.mark.parametrize("target", [*VECS, ".fvecs.gz"])
def test_a_subset_of_all_rows_is_a_silent_conversion(tmp_path, source, target):
    result = run(SUBSET, save(tmp_path / f"a{source}.gz", ROWS), tmp_path / f"b{target}", 125)
    assert result.stdout == result.stderr == ""
    assert_array_equal(load(tmp_path / f"b{target}"), ROWS)


def test_subset_sizes(tmp_path):
    source, target = save(tmp_path / "a.ivecs", np.arange(100).reshape(-1, 1)), tmp_path / "b.ivecs"
    vecbench("suite", "subset", source, target, 10)
    assert_array_equal(load(target)[:, 0] // 10, range(10))
    assert "100 rows, fewer than the 101" in refused(SUBSET, source, target, 101)
    run(SUBSET, source, target, 0)
    assert target.read_bytes() == b""
    run(SUBSET, target, tmp_path / "c.fvecs", 0)
    assert "0 rows" in refused(SUBSET, target, tmp_path / "c.fvecs", 1)


def test_subset_cuts_fractions_toward_zero_and_says_how_many(tmp_path):
    source = save(tmp_path / "a.fvecs", [[1.9, -0.9, 255.5, 7]])
    assert "3 values were cut toward zero" in run(SUBSET, source, tmp_path / "b.bvecs", 1).stderr
    assert load(tmp_path / "b.bvecs").tolist() == [[1, 0, 255, 7]]
    run(SUBSET, save(tmp_path / "a.ivecs", [[16777217]]), tmp_path / "b.fvecs", 1)
    assert load(tmp_path / "b.fvecs").tolist() == [[16777216]]


@pytest.mark.parametrize(
    "value, target", [(256, ".bvecs"), (-1, ".bvecs"), (3e9, ".ivecs"), (np.nan, ".ivecs")]
)
def test_subset_refuses_a_value_out_of_range(tmp_path, value, target):
    source = save(tmp_path / "a.fvecs", [[0, 0], [0, value]])
    assert "a.fvecs: row 1, column 1" in refused(SUBSET, source, tmp_path / f"b{target}", 2)


def test_defect_3_runs_differ_unless_they_are_seeded(tmp_path):
    source, target = save(tmp_path / "a.fvecs", ROWS), tmp_path / "b.fvecs"

    def outputs(command, seeds):
        for seed in seeds:
            run(*command, env={"VECBENCH_SEED": seed})
            yield target.read_bytes()

    for command in [(SUBSET, source, target, 30), (RANDSET, target, 8, 10, 0, 1)]:
        assert len(set(outputs(command, ["", "", ""]))) == 3
        assert len(set(outputs(command, ["7", "7", "8"]))) == 2
        assert "VECBENCH_SEED" in refused(*command, env={"VECBENCH_SEED": "seven"})


def test_defect_4_input_and_old_output_survive_a_failure(tmp_path):
    source, target = save(tmp_path / "a.fvecs", ROWS), save(tmp_path / "b.fvecs", ROWS)
    whole = source.read_bytes()
    assert "also an input" in refused(SUBSET, source, source, 1)
    assert source.read_bytes() == whole
    source.write_bytes(whole[:-12] + bytes(12))  # damage that no pick need touch
    assert "row 124 has 0 dimensions" in refused(SUBSET, source, target, 1)
    assert target.read_bytes() == whole and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "suffix, low, high, values",
    [
        (".bvecs", 0, 255, range(256)),
        (".bvecs.gz", 1, 255, range(1, 256)),
        (".bvecs", 2.9, 4.9, range(2, 5)),
        (".cvecs", -128, 100, range(-128, 101)),
        (".ivecs", -3.5, 3, range(-3, 4)),
        (".ivecs", 2**31 - 2, 2**31 - 1, range(2**31 - 2, 2**31)),
        (".fvecs", 5, 5, [5]),
        (".fvecs", 16777216, 16777220, [16777216, 16777218]),
    ],
)
def test_randset_spans_its_range_evenly(tmp_path, suffix, low, high, values):
    result = run(RANDSET, tmp_path / f"a{suffix}", 301, 1000, low, high, env={"VECBENCH_SEED": "1"})
    rows = load(tmp_path / f"a{suffix}")
    found, counts = np.unique(rows, return_counts=True)
    assert result.stdout == result.stderr == "" and rows.shape == (1000, 301)
    assert found.tolist() == list(values)
    assert_allclose(counts, counts.mean(), atol=5 * np.sqrt(counts.mean()))


@pytest.mark.parametrize(
    "suffix, low, high",
    [(".fvecs", -2, 6), (".fvecs", -3e38, 3e38), (".ivecs", -(2**31), 2**31 - 1)],
)
def test_randset_wide_ranges(tmp_path, suffix, low, high):
    run(RANDSET, tmp_path / f"a{suffix}", 100, 1000, low, high, env={"VECBENCH_SEED": "1"})
    counts = np.histogram(load(tmp_path / f"a{suffix}").astype("f8"), 10, (low, high))[0]
    assert counts.sum() == 100_000
    assert_allclose(counts, 10_000, atol=500)


@pytest.mark.parametrize("suffix, high", [(".fvecs", 1), (".bvecs", 200), (".ivecs", 1.5e9)])
def test_randset_is_alike_on_every_instruction_set(tmp_path, suffix, high):
    path, files = tmp_path / f"a{suffix}", set()
    for threads, isa in enumerate(ISAS, 1):
        env = {"VECBENCH_SEED": "1", "VECBENCH_ISA": isa, "OMP_THREAD_LIMIT": str(threads)}
        run(RANDSET, path, 1031, 2500, 0, high, env=env)
        files.add(path.read_bytes())
    assert len(files) == 1
    rows = load(path).astype("f8")
    assert abs(np.corrcoef(rows[:100]) - np.eye(100)).max() < 0.15
    assert_allclose(np.histogram(rows, 3)[0], rows.size / 3, rtol=0.006)


def test_defect_9_randset_refuses_impossible_bounds(tmp_path):
    assert "max is 256, which does not fit uint8" in refused(
        RANDSET, tmp_path / "a.bvecs", 8, 1, 0, 256
    )
    assert "min is -1" in refused(RANDSET, tmp_path / "a.bvecs", 8, 1, -1, 5)
    assert "does not fit float32" in refused(RANDSET, tmp_path / "a.fvecs", 8, 1, 0, 1e39)
    assert "is above max" in refused(RANDSET, tmp_path / "a.fvecs", 8, 1, 2, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("count", ["1e3", "10K", "5 ", "-1", "", "0x10", "1.0", "9" * 20])
def test_defect_10_counts_are_strict(tmp_path, count):
    source, target = save(tmp_path / "a.fvecs", ROWS), tmp_path / "b.fvecs"
    assert "usage: subset" in refused(SUBSET, source, target, count)
    assert "usage: randset" in refused(RANDSET, target, 4, count, 0, 1)
    assert not target.exists()


def test_usage(tmp_path):
    target = tmp_path / "a.fvecs"
    assert "usage: subset" in refused(SUBSET)
    for arguments in [(4, 1, 0), (0, 1, 0, 1), (4, 1, "0x", 1), (4, 1, 0, "nan")]:
        assert "usage: randset" in refused(RANDSET, target, *arguments)


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve terabytes of address space")
def test_memory_is_constant(tmp_path):
    limit = ["prlimit", f"--data={32 << 20}"]
    one_thread = {"OMP_THREAD_LIMIT": "1"}  # each thread's stack counts as data
    run(*limit, RANDSET, tmp_path / "a.fvecs.gz", 100, 200_000, 1, 1, env=one_thread)
    run(*limit, SUBSET, tmp_path / "a.fvecs.gz", tmp_path / "b.fvecs", 150_000)
    assert (tmp_path / "b.fvecs").stat().st_size == 150_000 * 404


def test_the_installed_links_work(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    links = tmp_path / "libexec/vecbench"
    for program in ["subset", "randset", "index", "groundtruth", "benchmark"]:
        assert (links / program).resolve() == tmp_path / "bin/vecbench"
    run(links / "randset", tmp_path / "a.fvecs", 3, 2, 0, 1)
    assert load(tmp_path / "a.fvecs").shape == (2, 3)
