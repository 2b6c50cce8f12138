"""`truth --device cuda`, on the emulator. The CPU's truth has tests of its own against NumPy."""

import numpy as np
import pytest
from support import vecbench
from vectors import load, nearest

pytestmark = pytest.mark.usefixtures("emulator")
METRICS = ["l2", "ip", "cosine"]


def truth(folder, name, *flags, **options):
    files = folder / "base.npy", folder / "query.npy"
    return vecbench("truth", *files, "-o", folder / name, *flags, **options)


def save(folder, base, queries):
    np.save(folder / "base.npy", base)
    np.save(folder / "query.npy", queries)


def same_as_cpu(folder, base, queries, k, metric, *flags, suffix=".bin", **options):
    save(folder, base, queries)
    flags = ("-k", k, "--metric", metric, *flags)
    cpu, gpu = folder / f"cpu{suffix}", folder / f"gpu{suffix}"
    truth(folder, cpu, *flags)
    truth(folder, gpu, *flags, "--device", "cuda", **options)
    assert gpu.read_bytes() == cpu.read_bytes()
    return load(gpu)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


@pytest.mark.parametrize(
    "rows, dim, queries, k, metric",
    [
        (1, 1, 1, 1, "l2"),
        (33, 127, 9, 33, "ip"),
        (300, 129, 131, 7, "l2"),  # two blocks of queries
        (70, 8192, 33, 3, "ip"),  # only eight fit shared memory
        (1500, 5, 3, 1100, "l2"),  # more than a block has threads
        (9001, 20, 34, 10, "l2"),  # two stages
    ],
)
def test_shapes(tmp_path, rows, dim, queries, k, metric):
    base, asked = normal(1, rows, dim), normal(2, queries, dim)
    found = same_as_cpu(tmp_path, base, asked, k, metric)
    assert (found == nearest(base, asked, k, metric)[0]).all()


def hostile(kind, random, rows, dim):
    values = random.normal(size=(rows, dim))
    if kind == "far from the origin":
        values += 1e5
    elif kind == "lengths of every size":
        values *= 10.0 ** random.integers(-42, 37, (rows, 1))
        values[::7] = 0
    elif kind == "one large column":
        values[:, 0] = 1e4 * random.integers(-1, 2, rows)
    elif kind == "ties":
        values = random.integers(-1, 2, (rows, dim))
    elif kind == "permutations":  # equal but for the order of the float64 sum
        values = random.permuted(
            np.tile(values[0] * 10.0 ** np.linspace(-6, 0, dim), (rows, 1)), axis=1
        )
        values[:3] = 1 / 3
    return values.astype("f4")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "kind",
    ["far from the origin", "lengths of every size", "one large column", "ties", "permutations"],
)
def test_data_that_strains_the_bound(tmp_path, kind, metric):
    values = hostile(kind, np.random.default_rng(3), 700, 70)
    suffix = ".ivecs" if "size" in kind else ".bin"  # whose distances are float32
    same_as_cpu(tmp_path, values[10:], values[:10], 5, metric, suffix=suffix)


def test_more_ties_than_a_list_holds(tmp_path):
    base = np.ones((36000, 2), "f4")
    base[[35000, 17]] = 0.5
    found = same_as_cpu(tmp_path, base, np.zeros((1, 2), "f4"), 4, "l2")
    assert found.tolist() == [[17, 35000, 0, 1]]


@pytest.mark.parametrize("dtype", ["u1", "i1", "f2", "i2"])
def test_narrow_types(tmp_path, dtype):
    values = (normal(4, 205, 50) * 30).astype("i2").astype(dtype)
    same_as_cpu(tmp_path, values[5:], values[:5], 10, "cosine")


@pytest.mark.parametrize("share", [1, 0.3, 0.004])
def test_a_base_larger_than_the_gpu(tmp_path, share):
    base = np.random.default_rng(5).integers(0, 3, (1500, 6)).astype("f4")
    small = {"EMULATED_GPU_BYTES": "100000"}
    same_as_cpu(tmp_path, base, base[:3], 40, "ip", "--filter", f"uniform:{share}", env=small)
    assert len(base) * 128 > 100000  # the codes alone


@pytest.mark.parametrize(
    "spoil, flags, told",
    [
        ("base", [], "base.npy: row 901, column 2 is NaN"),
        ("query", [], "query.npy: row 1, column 2 is infinit"),
        ("type", [], "cannot hold float64 values exactly"),
        (None, ["--metric", "l1"], "not l1"),
    ],
)
def test_refusals(tmp_path, spoil, flags, told):
    base, queries = normal(6, 1000, 4), normal(7, 2, 4)
    base[901, 2] = np.nan if spoil == "base" else 0
    queries[1, 2] = np.inf if spoil == "query" else 0
    save(tmp_path, base.astype("f8") if spoil == "type" else base, queries)
    flags = ["-k", 1, "--device", "cuda", *(flags or ["--metric", "l2"])]
    result = truth(tmp_path, "gpu.bin", *flags, status=1, env={"EMULATED_GPU_BYTES": "100000"})
    assert told in result.stderr
    assert not (tmp_path / "gpu.bin").exists()
