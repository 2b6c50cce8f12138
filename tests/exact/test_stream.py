"""`truth` a block at a time: memory limits, prefixes, radii, wide ids and checkpoints."""

import os
import shutil
import threading

import numpy as np
import pytest
from jobs import started, wait_for
from numpy.testing import assert_array_equal
from support import ISAS, ROOT, VECBENCH, vecbench
from vectors import encode, load, load_distances, load_ranges, nearest, save, save_spmat

RNG = np.random.default_rng(9)
BASE, QUERIES = RNG.normal(size=(3001, 12)).astype("f4"), RNG.normal(size=(21, 12)).astype("f4")
SMALL = "--memory", "100K"  # blocks of a few hundred rows


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "b.fvecs", BASE)
    save(tmp_path / "q.npy", QUERIES)
    return tmp_path


def words(*flags, base="b.fvecs", output="t.bin", metric="l2"):
    return ["truth", base, "q.npy", "-o", output, "--metric", metric, "--threads", 2, *flags]


def truth(*flags, status=0, env=None, **names):
    return vecbench(*words(*flags, **names), status=status, env=env, timeout=60).stderr


@pytest.mark.parametrize("name", ["b.fvecs", "b.fvecs.gz", "b.fbin.gz", "b.npy", "b.hdf5", "b.idx"])
def test_every_layout_streams(folder, name):
    truth("-k", 30, *SMALL, base=save(folder / name, BASE))
    ids, distances = nearest(BASE, QUERIES, 30)
    assert_array_equal(load(folder / "t.bin"), ids)
    assert_array_equal(load_distances(folder / "t.bin"), distances.astype("f4"))


def test_shards_are_one_base(folder):
    parts = np.split(BASE, [1, 5, 77, 500, 501, 900, 1500, 1777, 2000, 2999])
    names = [save(folder / f"part-{i}.fvecs.gz", part).name for i, part in enumerate(parts)]
    for given in ["part-*.fvecs.gz"], names:
        vecbench("truth", *given, *words("-k", 30, *SMALL)[2:])
        assert_array_equal(load(folder / "t.bin"), nearest(BASE, QUERIES, 30)[0])
    told = vecbench("truth", *sorted(names), *words("-k", 30)[2:], status=2).stderr
    assert "part-10.fvecs.gz comes before part-2.fvecs.gz" in told


def piped(folder, suffix):
    os.mkfifo(pipe := folder / f"pipe{suffix}")
    threading.Thread(target=pipe.write_bytes, args=[encode(BASE, suffix)], daemon=True).start()
    return pipe


@pytest.mark.threads
def test_a_pipe_streams(folder):
    truth("-k", 5, *SMALL, base=piped(folder, ".fvecs"))
    assert_array_equal(load(folder / "t.bin"), nearest(BASE, QUERIES, 5)[0])


@pytest.mark.parametrize("suffix", [".fvecs", ".fbin"])
@pytest.mark.parametrize("text", ["uniform:10%", "skewed:10%"])
def test_a_pipe_takes_a_filter(folder, suffix, text):
    truth("-k", 8, "--filter", text, output="whole.bin")
    truth("-k", 8, "--filter", text, *SMALL, base=piped(folder, suffix))
    assert (folder / "t.bin").read_bytes() == (folder / "whole.bin").read_bytes()


KINDS = {
    "reals": lambda x: x.astype("f4"),
    "ties": lambda x: (x > 0).astype("u1"),
    "alike": lambda x: np.ones_like(x, "f4"),
    "drifting": lambda x: (x + np.linspace(50, 0, len(x))[:, None]).astype("f4"),
    "outliers": lambda x: x * np.where(np.arange(len(x)) % 397, 1, 1e30)[:, None],
    "huge": lambda x: x * 1e100,
    "tiny": lambda x: x * 1e-30,
    "wide": lambda x: (2**31 - 1 - abs(x * 2).astype("i8")).astype("i4"),
    "zeros": lambda x: (x * (np.arange(len(x)) % 3 > 0)[:, None]).astype("f2"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_memory_limit_does_not_change_the_bytes(folder, kind):
    rng = np.random.default_rng(list(KINDS).index(kind))
    rows = KINDS[kind](rng.normal(size=(2520, rng.choice([5, 20, 100]))))
    save(folder / "b.npy", rows[:2500]), save(folder / "q.npy", rows[2500:])
    for metric in ["l2", "ip", "cosine", "l1", *["hamming"] * (kind == "ties")]:
        k = int(rng.choice([1, 10, 300]))
        memory = 500 * k + rows[0].nbytes * int(rng.integers(400, 1500)) + 40_000
        names = {"base": "b.npy", "metric": metric, "env": {"VECBENCH_ISA": rng.choice(ISAS)}}
        notes = truth("-k", k, output="whole.hdf5", **names)
        assert truth("-k", k, "--memory", memory, output="parts.hdf5", **names) == notes
        for part in "neighbors", "distances":
            assert_array_equal(load(folder / "parts.hdf5", part), load(folder / "whole.hdf5", part))
        (folder / "whole.hdf5").unlink(), (folder / "parts.hdf5").unlink()


@pytest.mark.parametrize("name, metric", [("b.fbin", "l2"), ("b.hdf5", "ip")])
def test_sketches_pass_from_block_to_block(folder, name, metric):
    """Enough rows and queries, in few enough directions, for a plan that outlives its block."""
    rng = np.random.default_rng(4)
    rows = rng.normal(size=(42_000, 8)).astype("f4") @ rng.normal(size=(8, 192)).astype("f4")
    save(folder / name, rows[:36_000]), save(folder / "q.npy", rows[36_000:])
    truth("-k", 3, "--memory", "3M", base=name, metric=metric)
    for query in range(0, 6000, 1500):
        ids = nearest(rows[:36_000], rows[[36_000 + query]], 3, metric)[0]
        assert_array_equal(load(folder / "t.bin")[[query]], ids)
    truth("-k", 3, base=name, metric=metric, output="whole.bin")
    assert (folder / "t.bin").read_bytes() == (folder / "whole.bin").read_bytes()


def test_a_million_neighbours(folder):
    base = np.random.default_rng(2).integers(0, 256, (1_100_000, 3)).astype("u1")
    save(folder / "b.u8bin", base), save(folder / "q.npy", base[:1])
    truth("-k", "1M", "--memory", "64M", base="b.u8bin")
    assert_array_equal(load(folder / "t.bin"), nearest(base, base[:1], 10**6)[0])


def test_too_little_memory_is_refused_with_what_would_do(folder):
    message = truth("-k", 3000, *SMALL, status=1)
    assert "21 queries and their answers need 2 MiB of memory, but 0.1 MiB is allowed" in message
    truth("-k", 3000, "--memory", "2M")


def test_a_bad_row_is_named_by_its_place_in_the_file(folder):
    spoiled = BASE.copy()
    spoiled[2900, 3] = np.nan
    save(folder / "b.fvecs", spoiled)
    assert "b.fvecs: row 2900, column 3 is NaN" in truth("-k", 5, *SMALL, status=1)
    with open(save(folder / "b.fvecs", BASE), "r+b") as file:
        file.seek(2900 * 52), file.write(b"\7")
    assert "b.fvecs: row 2900 has 7 dimensions" in truth("-k", 5, *SMALL, status=1)
    assert sorted(os.listdir()) == ["b.fvecs", "q.npy"]


@pytest.mark.parametrize("name", ["b.fvecs", "b.fvecs.gz"])
def test_prefixes_in_one_pass(folder, name):
    names = {"base": save(folder / name, BASE), "output": "t-{rows}.bin", "metric": "ip"}
    truth("-k", 9, *SMALL, "--rows", "1K, 13,3001", **names)
    for text, rows in ("13", 13), ("1K", 1000), ("3001", 3001):
        ids, distances = nearest(BASE[:rows], QUERIES, 9, "ip")
        assert_array_equal(load(folder / f"t-{text}.bin"), ids)
        assert_array_equal(load_distances(folder / f"t-{text}.bin"), distances.astype("f4"))
    message = truth("-k", 9, "--rows", "1K,4K", status=1, **names)
    assert "has 3001 rows, too few for a prefix of 4000" in message
    assert not (folder / "t-4K.bin").exists()


@pytest.mark.parametrize(
    "flags, output, message",
    [
        (["-k", 1, "--rows", "1K,2K"], "t.bin", "put {rows} in the output's name"),
        (["-k", 1, "--rows", "1K,1000"], "{rows}.bin", "1000 is given twice"),
        (["-k", 1, "--rows", "1,000"], "{rows}.bin", "'000' is not a count from 1 up"),
        (["-k", 1], "{rows}.bin", "needs --rows"),
        (["-k", 1, "--rows", "9,99", "--filter", "uniform:1%"], "{rows}.bin", "give one --rows"),
        (["-k", 1, "--radius", 1], "t.bin", "not both"),
        (["-k", 1, "--first-id", 1], "t.parquet", "takes no --first-id"),
        ([], "t.bin", "-k is required"),
        (["--radius", "nan"], "t.rangeres", "'nan' is not a number"),
        (["--radius", 1], "t.bin", "a .rangeres file is for --radius"),
    ],
)
def test_bad_usage(flags, output, message):
    assert message in truth(*flags, output=output, status=2)


@pytest.mark.parametrize("text", ["uniform:10%", "skewed:10%", "uniform:0.1%"])
def test_a_share_passes_the_same_rows_in_any_memory(folder, text):
    truth("-k", 8, "--filter", text, output="whole.bin")
    truth("-k", 8, "--filter", text, *SMALL, base=save(folder / "b.fvecs.gz", BASE))
    assert (folder / "t.bin").read_bytes() == (folder / "whole.bin").read_bytes()


def test_predicates_and_tags_cross_blocks_and_prefixes(folder):
    rng = np.random.default_rng(5)
    tags, asked = rng.integers(0, 6, (3001, 2)), rng.integers(0, 6, (21, 2))
    save_spmat(folder / "b.spmat", tags.tolist()), save_spmat(folder / "q.spmat", asked.tolist())
    (folder / "a.csv").write_text("n\n" + "".join(f"{n}\n" for n in tags[:, 0]))
    has = (tags[:, :, None] == np.arange(6)).any(1)
    for flags, passes in [
        (["tags:b.spmat,q.spmat"], lambda query: has[:, asked[query]].all(1)),
        (["n < 2", "--attributes", "a.csv"], lambda query: tags[:, 0] < 2),
    ]:
        truth("-k", 7, *SMALL, "--rows", "1003,2999", "--filter", *flags, output="{rows}.ivecs")
        for rows in 1003, 2999:
            for query, ids in enumerate(load(folder / f"{rows}.ivecs")):
                allowed = np.flatnonzero(passes(query)[:rows])
                assert_array_equal(ids, allowed[nearest(BASE[allowed], QUERIES[[query]], 7)[0][0]])


@pytest.mark.parametrize("memory", ["10M", "1G"])
@pytest.mark.parametrize("metric, radius", [("l2", 0), ("l2", 9), ("l2", 40), ("ip", -2)])
def test_a_radius_takes_the_rows_strictly_within_it(folder, metric, radius, memory):
    base, queries = np.tile(BASE, (4, 1)).round().astype("i1"), QUERIES[:3].round().astype("i1")
    save(folder / "b.npy", base), save(folder / "q.npy", np.vstack([queries, base[:1]]))
    names = {"base": "b.npy", "output": "t.rangeres", "metric": metric}
    truth(f"--radius={radius}", "--memory", memory, **names)
    ids, distances = nearest(base, load(folder / "q.npy"), len(base), metric)
    within = distances > radius if metric == "ip" else distances < radius
    assert (distances == radius).any()
    for query, found in enumerate(zip(*load_ranges(folder / "t.rangeres"), strict=True)):
        assert_array_equal(found, [ids[query, within[query]], distances[query, within[query]]])


def test_a_radius_across_blocks_and_past_the_memory(folder):
    truth("--radius", 6.5, "--memory", "200K", output="t.rangeres")
    ids, distances = nearest(BASE, QUERIES, 3001)
    found = [row.tolist() for row in load_ranges(folder / "t.rangeres")[0]]
    assert found == [row[near < 6.5].tolist() for row, near in zip(ids, distances, strict=True)]
    assert sum(map(len, found)) > 100
    assert "rows lie within the radius" in truth(
        "--radius", 99, *SMALL, output="u.rangeres", status=1
    )
    assert not (folder / "u.rangeres").exists()


def test_ids_past_two_to_the_31st(folder):
    first = 2**31 - 3000
    for name in "t.npy", "t.u64bin", "t.hdf5":
        truth("-k", 3001, "--first-id", first, output=name)
        assert_array_equal(
            load(folder / name, "neighbors"), nearest(BASE, QUERIES, 3001)[0] + first
        )
    packed = save(folder / "b.fvecs.gz", BASE)  # whose length is not known beforehand
    for name in "t.bin", "t.ibin", "t.ivecs", "t.rangeres":
        goal = ["--radius", 1] if name == "t.rangeres" else ["-k", 1]
        for base in "b.fvecs", packed:
            message = truth(*goal, "--first-id", first, base=base, output=name, status=1)
            assert f"{name}: holds ids below 2^31, but they reach 2147483648" in message
        truth(*goal, "--first-id", first - 1, output=name)
    truth("-k", 5, "--first-id", 7, "--filter", "uniform:0.1%", output="t.u64bin")
    assert (load(folder / "t.u64bin")[:, 3:] == 2**64 - 1).all()


def test_a_base_too_long_for_the_format_is_refused_at_once(folder):
    with open("b.u8bin", "wb") as file:
        file.write(np.array([2**31 + 1, 12], "<u4").tobytes())
        file.truncate(8 + 12 * (2**31 + 1))
    assert "use .npy, .u64bin or .hdf5" in truth("-k", 1, base="b.u8bin", status=1)


def rewrite_unnoticed(path, rows):
    save(path, rows)
    os.utime(path, (10**9, 10**9))


def with_nan(row):
    return np.where(np.arange(len(BASE))[:, None] == row, np.nan, BASE)


def stop_late(folder, *flags, **names):
    """Leaves a checkpoint, and a base whose first row no run may read again."""
    rewrite_unnoticed(folder / "b.fvecs", with_nan(2990))
    assert "row 2990" in truth(*flags, *SMALL, "--checkpoint-every", 0, status=1, **names)
    rewrite_unnoticed(folder / "b.fvecs", with_nan(0))


@pytest.mark.parametrize("goal, name", [(["-k", 20], "t.bin"), (["--radius", 5], "t.rangeres")])
def test_a_resumed_run_skips_what_is_done(folder, goal, name):
    truth(*goal, output="whole-" + name)
    stop_late(folder, *goal, output=name)
    assert f"resuming from {name}.checkpoint" in truth(*goal, output=name)
    assert (folder / name).read_bytes() == (folder / f"whole-{name}").read_bytes()
    assert not (folder / f"{name}.checkpoint").exists()


def test_a_checkpoint_of_another_job_is_never_used(folder):
    def restarts(reason, *flags, **names):
        message = truth(*flags, status=1, **names)
        return f"t.bin.checkpoint: {reason}" in message and "row 0, column 0 is NaN" in message

    stop_late(folder, "-k", 20)
    other = "was made from other files or options"
    assert restarts(other, "-k", 19) and restarts(other, "-k", 20, metric="l1")
    for flags in ["--rows", 3000], ["--query-rows", 20], ["--filter", "uniform:50%"]:
        assert restarts(other, "-k", 20, *flags)
    assert restarts(other, "-k", 20, "--first-id", 1)
    saved = (checkpoint := folder / "t.bin.checkpoint").read_bytes()
    for place in 0, 32, 45, 200, len(saved) - 1:
        checkpoint.write_bytes(saved[:place] + bytes([saved[place] ^ 1]) + saved[place + 1 :])
        assert restarts("is damaged", "-k", 20)
    checkpoint.write_bytes(saved[:-16])
    assert restarts("is damaged", "-k", 20)
    checkpoint.write_bytes(saved[:8] + b"\2" + saved[9:])
    assert restarts("comes from a later version", "-k", 20)
    checkpoint.write_bytes(saved)
    os.utime("b.fvecs")
    assert restarts(other, "-k", 20)


def test_another_base_of_the_same_name_size_and_time_starts_afresh(folder):
    stop_late(folder, "-k", 20)
    rewrite_unnoticed(folder / "b.fvecs", -BASE)
    assert "was made from other files" in truth("-k", 20)
    assert_array_equal(load(folder / "t.bin"), nearest(-BASE, QUERIES, 20)[0])


def test_a_checkpoint_that_cannot_be_saved_does_not_stop_the_job(folder):
    os.mkdir("t.bin.checkpoint")
    assert truth("-k", 20, *SMALL, "--checkpoint-every", 0).count("going on without it") == 1
    assert_array_equal(load(folder / "t.bin"), nearest(BASE, QUERIES, 20)[0])


@pytest.mark.parametrize("fate", ["is gone", "has changed"])
def test_a_lost_prefix_is_made_again(folder, fate):
    flags, names = ["-k", 4, "--rows", "100,3001"], {"output": "{rows}.ivecs"}
    stop_late(folder, *flags, **names)
    rewrite_unnoticed(folder / "b.fvecs", BASE)
    (folder / "100.ivecs").unlink()
    if fate == "has changed":
        os.utime("3001.ivecs.checkpoint", (10**9, 10**9))  # some clocks tick once a second
        truth("-k", 4, "--rows", 100, metric="ip", **names)
    assert f"100.ivecs: {fate}" in truth(*flags, **names)
    for rows in 100, 3001:
        assert_array_equal(load(folder / f"{rows}.ivecs"), nearest(BASE[:rows], QUERIES, 4)[0])


def test_a_finished_prefix_is_kept(folder):
    flags, names = ["-k", 4, "--rows", "100,3001"], {"output": "{rows}.ivecs"}
    stop_late(folder, *flags, **names)
    assert "resuming" in truth(*flags, **names)
    for rows in 100, 3001:
        assert_array_equal(load(folder / f"{rows}.ivecs"), nearest(BASE[:rows], QUERIES, 4)[0])


def test_a_killed_run_resumes(folder):
    os.mkfifo("2K.bin")  # the run cannot get past a pipe that nobody reads
    names = {"base": save(folder / "b.fvecs.gz", BASE), "output": "{rows}.bin"}
    command = words("-k", 20, "--rows", "2K,3K", *SMALL, "--checkpoint-every", 0, **names)
    with started([VECBENCH, *command]) as job:
        wait_for(job, (folder / "3K.bin.checkpoint").exists)
        job.kill()
    os.unlink("2K.bin")
    assert "resuming" in vecbench(*command).stderr
    for rows in 2, 3:
        assert_array_equal(
            load(folder / f"{rows}K.bin"), nearest(BASE[: 1000 * rows], QUERIES, 20)[0]
        )


def test_the_first_format_of_checkpoint_opens(folder):
    base = (np.arange(4000).reshape(-1, 4) * 37 % 101).astype("f4")
    queries = load(save(folder / "q.npy", base[:3] + 1))
    rewrite_unnoticed(folder / "b.fvecs", base)
    shutil.copy(ROOT / "tests/stored/checkpoint-1.checkpoint", "t.bin.checkpoint")
    assert "resuming" in truth("-k", 12)
    assert_array_equal(load(folder / "t.bin"), nearest(base, queries, 12)[0])
