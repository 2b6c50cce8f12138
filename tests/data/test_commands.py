"""`data convert`, `data sample` and `data generate`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ISAS, vecbench
from vectors import load, save

KINDS = ["uniform", "gaussian", "clustered", "embedding"]


@pytest.mark.parametrize("suffix, dtype", [(".fbin", "f4"), (".f16bin", "f2")])
def test_floats_round_as_in_numpy_and_are_counted(tmp_path, suffix, dtype):
    random = np.random.default_rng(1)
    array = random.normal(size=(200, 1031)) * 10.0 ** random.integers(-9, 4, (200, 1))
    array[0, :3] = 1 + 2**-11 + 2**-40, 65519.999, 0.5  # rounding twice gets the first two wrong
    target = tmp_path / f"b{suffix}"
    result = vecbench("data", "convert", save(tmp_path / "a.npy", array), target)
    assert_array_equal(load(target), array.astype(dtype))
    assert f"{(array.astype(dtype) != array).sum()} values were rounded" in result.stderr


@pytest.mark.parametrize("suffix", [".bvecs", ".cvecs", ".ivecs", ".u64bin"])
def test_a_type_s_limits_fit(tmp_path, suffix):
    limits = np.iinfo(load(save(tmp_path / f"b{suffix}", [[0]])).dtype)
    array = np.array([[limits.min, min(limits.max, 2**63 - 1)]], "i8")
    result = vecbench("data", "convert", save(tmp_path / "a.npy", array), tmp_path / f"b{suffix}")
    assert load(tmp_path / f"b{suffix}").tolist() == array.tolist()
    assert result.stderr == ""


@pytest.mark.parametrize("dtype, scale", [("u1", 1), ("f4", 1e30), ("f4", 1e-30), ("f8", 1e300)])
def test_normalize(tmp_path, dtype, scale):
    array = np.random.default_rng(1).integers(1, 200, (3000, 37)).astype("f8")
    unit = array / np.linalg.norm(array, axis=1, keepdims=True)
    array[7] = unit[7] = 0
    source = save(tmp_path / "a.npy", (array * scale).astype(dtype))
    assert (
        "zero rows" in vecbench("data", "convert", source, tmp_path / "b.npy", "--normalize").stderr
    )
    assert_allclose(load(tmp_path / "b.npy"), unit, rtol=1e-14 if dtype == "f8" else 3e-7)
    result = vecbench("data", "convert", source, tmp_path / "b.u8bin", "--normalize", status=2)
    assert "need floats" in result.stderr


@pytest.mark.parametrize("picks", [1, 7, 300, 19_999, 20_000])
def test_a_sample_is_stratified_and_alike_from_every_format(tmp_path, picks):
    rows = 20_000
    array, samples = np.arange(rows, dtype="f4").repeat(9).reshape(rows, 9), []
    for name in ["a.fvecs", "a.fvecs.gz", "a.fbin", "a.fbin.gz", "a.npy", "a.hdf5"]:
        source = save(tmp_path / name, np.asfortranarray(array))
        vecbench("data", "sample", source, tmp_path / "b.npy", "--rows", picks, "--seed", 5)
        samples.append(load(tmp_path / "b.npy"))
        assert_array_equal(samples[-1], samples[0])
    picked, edges = samples[0][:, 0].astype(int), rows * np.arange(picks + 1) // picks
    assert_array_equal(samples[0], array[picked])
    assert ((edges[:-1] <= picked) & (picked < edges[1:])).all()


def test_a_sample_follows_its_seed_and_favours_no_place(tmp_path):
    source = save(tmp_path / "a.npy", np.arange(40_000).reshape(-1, 1))

    def sample(seed):
        vecbench("data", "sample", source, tmp_path / "b.npy", "--rows", "10K", "--seed", seed)
        return load(tmp_path / "b.npy")[:, 0]

    assert (sample(1) == sample(1)).all() and (sample(1) != sample(2)).any()
    assert_allclose(np.bincount(sample(1) % 4), 2500, atol=200)


def generate(path, kind, rows, dim, *options, **keywords):
    arguments = ["--kind", kind, "--rows", rows, "--dim", dim, *options]
    vecbench("data", "generate", path, *arguments, **keywords)
    return load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_rows_depend_on_the_seed_alone(tmp_path, kind):
    path, queries = tmp_path / "a.fbin", tmp_path / "q.fvecs"
    whole = generate(
        path, kind, 50_000, 37, "--threads", 1, "--queries", queries, "--query-rows", 50
    )
    for threads, isa in zip([2, 3, 64], ISAS, strict=True):
        part = generate(path, kind, 43_001, 37, "--threads", threads, env={"VECBENCH_ISA": isa})
        assert_array_equal(part, whole[:43_001])
    together = np.vstack([whole[:9000], load(queries), generate(path, kind, 100, 37, "--seed", 2)])
    assert len(np.unique(together, axis=0)) == 9150


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_tiny_dimensions(tmp_path, kind, dim):
    rows = generate(tmp_path / "a.npy", kind, 500, dim)
    assert rows.shape == (500, dim) and (rows.std(0) > 0.1).all()


def test_uniform_and_gaussian_have_their_distributions(tmp_path):
    random = np.random.default_rng(1)
    for kind, draw in [("uniform", random.random), ("gaussian", random.standard_normal)]:
        ours = generate(tmp_path / "a.npy", kind, 20_000, 101)
        edges = np.arange(-4.5, 4.6, 0.125)
        got, want = (np.histogram(values, edges)[0] for values in (ours, draw(ours.size)))
        assert (abs(got - want) <= 4.5 * np.sqrt(got + want)).all()
        assert abs(np.corrcoef(ours.T) - np.eye(101)).max() < 0.04


@pytest.mark.parametrize("dim", [128, 384, 1100])
def test_embeddings_keep_their_calibrated_shape(tmp_path, dim):
    """Bounds round what bench/embedding finds for real embeddings, at this row count."""
    options = ["--queries", tmp_path / "q.npy", "--query-rows", 200]
    base = generate(tmp_path / "a.npy", "embedding", 2500, dim, *options)
    assert_allclose(np.linalg.norm(base, axis=1), 1, rtol=1e-6)
    distances = np.sort(np.sqrt(2 - 2 * load(tmp_path / "q.npy") @ base.T))
    assert 18 < 1 / np.log(distances[:, 19:20] / distances[:, :19]).mean() < 28
    assert 1.15 < (distances.mean(1) / distances[:, 9]).mean() < 1.3
    spectrum = np.linalg.eigvalsh(np.cov(base.T))
    assert spectrum[-1] > 5 * np.median(spectrum)
    assert base.var(0).max() < 3 * base.var(0).mean()  # no column is a principal axis


def test_clustered_queries_fall_in_the_base_s_clusters(tmp_path):
    options = ["--queries", tmp_path / "a.hdf5", "--query-rows", 100]
    base = generate(tmp_path / "a.hdf5", "clustered", 5000, 64, *options)
    gaps = np.array([((base - q) ** 2).mean(1) for q in load(tmp_path / "a.hdf5", "test")])
    assert gaps.min(1).max() < 0.7 and gaps.mean() > 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("suffix", [".u8bin", ".i8bin"])
def test_byte_files_get_the_same_rows_scaled(tmp_path, kind, suffix):
    floats = generate(tmp_path / "a.fbin", kind, 2000, 48)
    scaled = generate(tmp_path / f"a{suffix}", kind, 2000, 48)
    assert np.corrcoef(floats.ravel(), scaled.ravel())[0, 1] > 0.998
    assert np.ptp(scaled.astype(int)) > 240


def test_generate_refuses_before_it_writes(tmp_path):
    base = tmp_path / "a.fbin"
    for options, status, cause in [
        (["--queries", f"{tmp_path}/./a.fbin"], 2, "different names"),
        (["--queries", tmp_path / "q.txt"], 2, "unknown format"),
        (["--queries", tmp_path / "absent/q.fbin"], 1, "No such file"),
        (["--queries", tmp_path / "q.fbin", "--query-rows", "1e15"], 1, "and the disk has"),
        (["--query-rows", 5], 2, "needs --queries"),
        (["--kind", "gausian"], 2, "did you mean 'gaussian'"),
    ]:
        arguments = ["--rows", 5, "--dim", 3, *options]
        assert cause in vecbench("data", "generate", base, *arguments, status=status).stderr
        assert not list(tmp_path.iterdir())
