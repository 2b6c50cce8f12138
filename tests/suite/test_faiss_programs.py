"""`index` and `benchmark` on real Faiss, checked against its Python binding."""

import gzip
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, SANITIZED, real_data, run
from vectors import load, save

pytestmark = pytest.mark.peers

INDEX, BENCHMARK = BUILD / "suite" / "index", BUILD / "suite" / "benchmark"
CPUS = sorted(os.sched_getaffinity(0))
NUMBER = r"(?:nan|[0-9.]+(?:e[+-]\d+)?)"
CASE = re.compile(
    rf"qps: {NUMBER}\ncpu-util: {NUMBER}\nmem-r-bw: {NUMBER}\nmem-w-bw: {NUMBER}\n"
    rf"latency: best=\d+ worst=\d+ average={NUMBER}(?: P\([\d.]+%\)=\d+)+\n"
    rf"recall: best={NUMBER} worst={NUMBER} average={NUMBER}(?: P\([\d.]+%\)={NUMBER})+\n"
)


@pytest.fixture(scope="module")
def faiss():
    import faiss

    return faiss


def benchmark(*arguments, **options):
    """Each case's six lines, which must be all of stdout, as {name: number or {name: text}}."""
    stdout = run(BENCHMARK, *arguments, **options).stdout
    blocks = CASE.findall(stdout)
    assert "".join(blocks) == stdout
    cases = [dict(line.split(": ") for line in block.splitlines()) for block in blocks]
    return [
        {
            name: dict(item.split("=") for item in text.split()) if "=" in text else float(text)
            for name, text in case.items()
        }
        for case in cases
    ]


def expected_recall(index, queries, truth, k1, k2, percentages):
    found = index.search(queries.astype(np.float32), k2)[1]
    hits = [len(set(want[:k1]) & set(got)) for want, got in zip(truth, found, strict=True)]
    recalls = np.sort(np.float32(np.array(hits) / k1))[::-1].astype(float)
    expected = {"best": recalls[0], "worst": recalls[-1], "average": recalls.mean()}
    for text in percentages.split(","):
        rank = -(-len(recalls) * round(float(text) * 1000) // 100_000)
        expected[f"P({text}%)"] = recalls[max(rank, 1) - 1]
    return {name: f"{value:g}" for name, value in expected.items()}


class Files:
    def __init__(self, folder):
        random = np.random.default_rng(3)
        self.rows = random.integers(0, 120, (3000, 16)).astype(np.float32)
        self.queries = random.uniform(0, 120, (100, 16)).astype(np.float32)
        self.truth = np.argsort(((self.queries[:, None] - self.rows) ** 2).sum(2))[:, :20]
        self.base, self.query, self.gt = (folder / n for n in ("b.fvecs", "q.fvecs", "gt.ivecs"))
        save(self.base, self.rows)
        save(self.query, self.queries)
        save(self.gt, self.truth)
        self.flat, self.ivf = folder / "flat.idx", folder / "ivf.idx"
        run(INDEX, "build", self.flat, "Flat", "l2", "", self.base, 1)
        run(INDEX, "build", self.ivf, "IVF32,Flat", "L2", "nprobe=2", self.base, 0.5, 1024)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("suite"))


def follow_the_manual(faiss, folder, base, query, queries):
    gt, path = folder / "gt.ivecs", folder / "x.idx"
    run(BUILD / "suite" / "groundtruth", gt, base, query, "l2", 100, 2)
    assert run(INDEX, "build", path, "IVF64,Flat", "l2", "verbose=0", base, 0.5).stdout == ""
    size = run(INDEX, "size", path).stdout
    assert re.fullmatch(r"\d+\n", size)
    assert SANITIZED or 0 <= int(size) - path.stat().st_size // 2**20 <= 1
    cases = f"nprobe=8/1x2;nprobe=64,verbose=1/8x2:{CPUS[0]},{CPUS[-1]}"
    results = benchmark(path, query, gt, 100, "50,99,99.9", cases)
    index = faiss.read_index(str(path))
    for index.nprobe, result in zip((8, 64), results, strict=True):
        wanted = expected_recall(index, queries, load(gt), 100, 100, "50,99,99.9")
        assert result["recall"] == wanted
    assert float(results[1]["recall"]["average"]) > 0.999


def test_siftsmall(faiss, tmp_path):
    folder = real_data("vectors/siftsmall")
    query = folder / "query.fvecs"
    follow_the_manual(faiss, tmp_path, folder / "base.fvecs.gz", query, load(query))


def test_fashion_mnist(faiss, tmp_path):
    def images(name):
        content = gzip.decompress(Path("/usr/share/datasets/fashion-mnist", name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 784)

    queries = images("t10k-images-idx3-ubyte.gz")[:100]
    save(tmp_path / "b.bvecs", images("train-images-idx3-ubyte.gz"))
    save(tmp_path / "q.bvecs", queries)
    follow_the_manual(faiss, tmp_path, tmp_path / "b.bvecs", tmp_path / "q.bvecs", queries)


@pytest.mark.parametrize(
    "key, parameters",
    [
        ("IVF16,PQ4x4", "nprobe=3"),
        ("HNSW8", "efSearch=12"),
        ("PCA8,IVF16,PQ4x4fs,RFlat", "nprobe=4 k_factor_rf=2.5"),
        ("IVF32_HNSW8,SQ8", "quantizer_efSearch=4,nprobe=4,max_codes=200"),
        ("IDMap,SQ4", ""),
        ("NSG16", ""),
    ],
)
def test_recall_is_pythons_for_any_key(faiss, files, tmp_path, key, parameters):
    path = tmp_path / "x.idx"
    run(INDEX, "build", path, key, "l2", "", files.base, 0.5)
    [result] = benchmark(path, files.query, files.gt, "9@13", "0,99.90,50,100", f"{parameters}/1x2")
    index = faiss.read_index(str(path))
    faiss.ParameterSpace().set_index_parameters(index, parameters)
    wanted = expected_recall(index, files.queries, files.truth, 9, 13, "0,99.90,50,100")
    assert list(result["recall"].items()) == list(wanted.items())
    assert float(wanted["average"]) > 0.2


@pytest.mark.parametrize("suffix", ["fvecs", "bvecs.gz", "ivecs", "cvecs", "fbin"])
@pytest.mark.parametrize("batch", [[], [7]])
def test_every_row_is_added_in_order(faiss, files, tmp_path, suffix, batch):
    base, path = tmp_path / f"b.{suffix}", tmp_path / "x.idx"
    save(base, files.rows)
    run(INDEX, "build", path, "Flat", "raw:3", "", base, 0.1, *batch)
    index = faiss.read_index(str(path))
    assert index.metric_type == faiss.METRIC_Linf
    assert np.array_equal(index.reconstruct_n(), files.rows)


def test_parameters_are_set_before_the_build_and_saved(faiss, files, tmp_path):
    path = tmp_path / "x.idx"
    parameters = "efConstruction=24,efSearch=33,verbose=1"
    result = run(INDEX, "build", path, "HNSW8", "IP", parameters, files.base, 0)
    assert result.stdout == "" and "adding" in result.stderr.lower()
    index = faiss.read_index(str(path))
    assert (index.hnsw.efConstruction, index.hnsw.efSearch) == (24, 33)
    assert index.metric_type == faiss.METRIC_INNER_PRODUCT


def test_training_takes_one_row_of_each_stretch_and_follows_the_seed(faiss, tmp_path):
    save(tmp_path / "b.fvecs", np.arange(100, dtype=np.float32)[:, None])

    def centroids(name, seed):
        path = tmp_path / name
        run(INDEX, "build", path, "IVF29,Flat", "l2", "", tmp_path / "b.fvecs", 0.29, env=seed)
        index = faiss.read_index(str(path))
        return sorted(index.quantizer.reconstruct_n(0, 29)[:, 0])

    first = centroids("a", {"VECBENCH_SEED": "5"})
    assert all(100 * i // 29 <= row < 100 * (i + 1) // 29 for i, row in enumerate(first))
    assert first == centroids("b", {"VECBENCH_SEED": "5"})
    assert centroids("c", {}) != centroids("d", {})


def test_saved_parameters_apply_and_a_cases_parameters_persist(faiss, files):
    results = benchmark(files.ivf, files.query, files.gt, 10, 50, "/1x1;nprobe=5/1x1;/2x4x2")
    index = faiss.read_index(str(files.ivf))
    for index.nprobe, result in zip((2, 5, 5), results, strict=True):
        assert result["recall"] == expected_recall(index, files.queries, files.truth, 10, 10, "50")


@pytest.mark.parametrize("case", ["/64x1", "/1x300x1", "/3x64x2", "/7x33x3:-1,-1,-1"])
def test_defect_1_the_last_batch_is_short(files, case):
    [result] = benchmark(files.flat, files.query, files.gt, 10, 50, case)
    assert result["recall"]["worst"] == "1" and int(result["latency"]["best"]) > 0


def test_every_query_is_charged_its_whole_batch_in_microseconds(files):
    [result] = benchmark(files.flat, files.query, files.gt, 10, 50, "/20x2000x1")
    wall_us = 2000 / result["qps"] * 1e6
    assert len({float(f"{float(text):g}") for text in result["latency"].values()}) == 1
    assert wall_us / 100 < int(result["latency"]["best"]) <= wall_us + 1


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_defects_2_and_12_pinning_ends_with_its_case_and_finished_cases_survive(files):
    def thread_cpus_after(lines, cases):
        command = [BENCHMARK, files.flat, files.query, files.gt, "10", "50", cases]
        env = {**os.environ, "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
            try:
                finished = "".join(process.stdout.readline() for _ in range(lines))
                time.sleep(0.3)
                tasks = os.listdir(f"/proc/{process.pid}/task")
                masks = [sorted(os.sched_getaffinity(int(task))) for task in tasks]
            finally:
                process.kill()
        assert len(CASE.findall(finished)) == lines // 6
        return masks

    assert thread_cpus_after(12, f"/1x2;/1x1:{CPUS[0]};/20000x1x2") == [CPUS] * 3
    pinned = thread_cpus_after(6, f"/1x2;/20000x1x2:{CPUS[1]},-1")
    assert sorted(pinned) == [CPUS, CPUS, [CPUS[1]]]


@pytest.mark.parametrize("misses, expected", [(41, "1"), (42, "0")])
def test_defect_11_percentile_ranks_are_exact(tmp_path, misses, expected):
    truth = np.zeros((41000, 1), np.int32)
    truth[:misses] = 1
    save(tmp_path / "b.fvecs", np.array([[0], [9]], np.float32))
    save(tmp_path / "q.fvecs", np.zeros((41000, 1), np.float32))
    save(tmp_path / "gt.ivecs.gz", truth)
    run(INDEX, "build", "x.idx", "Flat", "l2", "", "b.fvecs", 1, cwd=tmp_path)
    [result] = benchmark("x.idx", "q.fvecs", "gt.ivecs.gz", 1, 99.9, "/1000x1", cwd=tmp_path)
    assert result["recall"]["P(99.9%)"] == expected


def test_defect_12_a_build_without_a_metric_is_l2(faiss, files, tmp_path):
    run(INDEX, "build", tmp_path / "x.idx", "IVF8,Flat", "verbose=0", files.base, 0.5)
    index = faiss.read_index(str(tmp_path / "x.idx"))
    assert (index.metric_type, index.ntotal) == (faiss.METRIC_L2, 3000)


def test_defect_12_an_interrupted_build_leaves_no_index(files, tmp_path):
    command = [INDEX, "build", tmp_path / "x.idx", "OPQ4,PQ4", "l2", "verbose=1", files.base, "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "key, metric, parameters, cause",
    [
        ("Flat", "raw:99", "", "no metric '99'"),
        ("Flat", "raw:1x", "", "no metric '1x'"),
        ("LSH", "ip", "", "METRIC_L2"),
        ("IVF8,Flta", "l2", "", "Flta"),
        ("IVF8,PQ5", "l2", "", "multiple"),
        ("IVF4096,Flat", "l2", "", "training points"),
        ("Flat", "l2", "nprobe=8", "no parameter 'nprobe'"),
        ("HNSW8", "l2", "efConstruction=many", "'many' is not a number"),
        ("HNSW8", "l2", "efConstruction", "not name=number"),
        ("Flat", "l2", "key=HNSW8", "key"),
    ],
)
def test_a_refused_build_leaves_nothing(files, tmp_path, key, metric, parameters, cause):
    path = tmp_path / "x.idx"
    result = run(INDEX, "build", path, key, metric, parameters, files.base, 1, status=1)
    assert result.stdout == "" and re.match(f"ERROR: .*{cause}", result.stderr)
    assert not list(tmp_path.iterdir())


def test_a_build_refuses_an_existing_file_and_bad_rows(files, tmp_path):
    path, base = tmp_path / "x.idx", tmp_path / "b.fvecs"
    save(base, np.array([[1, 2], [3, np.nan]], np.float32))
    assert "row 1" in run(INDEX, "build", path, "Flat", "l2", "", base, 1, status=1).stderr
    path.write_text("mine")
    assert "exists" in run(INDEX, "build", path, "Flat", "l2", "", files.base, 1, status=1).stderr
    assert path.read_text() == "mine"


@pytest.mark.parametrize("parameters", ["nprobes=8", "efSearch=8", "nprobe=0", "nprobe=", "nprobe"])
def test_a_bad_parameter_in_a_late_case_stops_the_first(files, parameters):
    cases = f"/1x1;nprobe=2/1x1;{parameters}/1x1"
    result = run(BENCHMARK, files.ivf, files.query, files.gt, 10, 50, cases, status=1)
    assert result.stdout == "" and result.stderr.startswith("ERROR: case 3, ")


def test_p07_truth_for_a_larger_base_is_refused_but_an_index_may_have_its_own_ids(
    faiss, files, tmp_path
):
    shifted = save(tmp_path / "gt.ivecs", files.truth + 3000)
    result = run(BENCHMARK, files.ivf, files.query, shifted, 10, 50, "/1x1", status=1)
    assert result.stdout == ""
    assert f"row 0 has id {files.truth[0, 0] + 3000}, but the index has 3000 rows" in result.stderr

    index = faiss.index_factory(16, "IVF4,Flat")
    index.train(files.rows)
    index.add_with_ids(files.rows, np.arange(3000, 6000))
    faiss.write_index(index, str(tmp_path / "x.idx"))
    [result] = benchmark(tmp_path / "x.idx", files.query, shifted, 10, 50, "nprobe=4/1x1")
    assert result["recall"]["worst"] == "1"


def test_a_build_on_a_full_disk_leaves_nothing(files, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = "build", tmp_path / "x.idx", "Flat", "l2", "", files.base, 1
    result = run(INDEX, *arguments, status=1, preexec_fn=limit)
    assert "x.idx: cannot write the index: File too large" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_damaged_or_unsuitable_index_is_refused(files, tmp_path):
    whole, path = files.ivf.read_bytes(), tmp_path / "bad.idx"
    for content in (b"", b"not an index at all", whole[:60], whole[:-1]):
        path.write_bytes(content)
        for command in (
            [INDEX, "size", path],
            [BENCHMARK, path, files.query, files.gt, 1, 5, "/1x1"],
        ):
            result = run(*command, status=1)
            assert result.stdout == "" and result.stderr.startswith(f"ERROR: {path}: ")
    save(tmp_path / "q.fvecs", files.queries[:, :8])
    result = run(BENCHMARK, files.ivf, tmp_path / "q.fvecs", files.gt, 1, 5, "/1x1", status=1)
    assert "16 dimensions, but the data has 8" in result.stderr
