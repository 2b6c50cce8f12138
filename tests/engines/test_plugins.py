"""The faiss and hnswlib plug-ins, through `vecbench bench`."""

import numpy as np
import pytest
from engine_cases import Data, make_data
from support import ISAS, ROOT, SANITIZED, run

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def data(tmp_path_factory) -> Data:
    return make_data(tmp_path_factory.mktemp("plugins"))


@pytest.fixture(scope="module")
def faiss():
    import faiss

    return faiss


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
def test_faiss_flat_is_exact(data, faiss, metric):
    record = data.bench("faiss", "--batch", 7, "--threads", 2, metric=metric)
    assert record["exact"] and record["scanned"] == "float32"
    assert record["summary"]["recall"] > 0.995
    assert record["engine_info"]["version"] == faiss.__version__
    assert 0 < record["build"]["index_bytes"] - data.rows.nbytes < 100


def faiss_parameters(faiss, key, selector):
    if "RFlat" in key:
        inner = faiss.SearchParametersIVF(sel=selector, nprobe=3)
        return faiss.IndexRefineSearchParameters(k_factor=2, base_index_params=inner)
    if "IVF" in key:
        return faiss.SearchParametersIVF(sel=selector, nprobe=3, max_codes=150)
    return faiss.SearchParametersHNSW(sel=selector, efSearch=30)


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize(
    "key, settings",
    [
        ("IVF32,Flat", ["nprobe=3", "max_codes=150"]),
        ("PCA12,IVF32,SQ8", ["nprobe=3", "max_codes=150"]),
        ("IVF32,PQ8x4fs,RFlat", ["nprobe=3", "k_factor_rf=2"]),
        ("HNSW4", ["efSearch=30"]),
    ],
)
def test_faiss_answers_as_its_python_binding_does(data, faiss, key, settings, filtered):
    passing = data.passing if filtered else np.ones(len(data.rows), bool)
    flags = data.filter_flags if filtered else []
    record = data.bench("faiss", "--build-threads", 1, *flags, settings=[f"key={key}", *settings])

    faiss.omp_set_num_threads(1)
    index = faiss.index_factory(data.rows.shape[1], key)
    index.train(data.rows)
    index.add(data.rows)
    selector = faiss.IDSelectorBatch(np.flatnonzero(passing))
    parameters = faiss_parameters(faiss, key, selector if filtered else None)
    found = [index.search(query[None], 10, params=parameters)[1][0] for query in data.queries]
    expected = data.recall(found, passing)
    assert 0.2 < expected < 0.999
    assert record["summary"]["recall_by_id"] == pytest.approx(expected, abs=1e-9)
    assert not record["exact"]


@pytest.mark.parametrize(
    "engine, settings, parameter",
    [
        ("faiss", ["key=IVF32,Flat"], "nprobe"),
        ("faiss", ["key=IDMap,HNSW8"], "efSearch"),
        ("faiss", ["key=PQ8x4fs,RFlat"], "k_factor_rf"),
        ("hnswlib", ["M=4"], "ef"),
    ],
)
def test_tuning_to_a_recall(data, engine, settings, parameter):
    record = data.bench(engine, "--recall", 0.9, settings=settings, status=None)
    assert record["tuning"]["parameter"] == parameter and record["tuning"]["recall"] >= 0.9
    assert record["summary"]["recall"] > 0.85


def test_a_filter_that_faiss_cannot_apply_is_unsupported(data):
    record = data.bench("faiss", *data.filter_flags, settings=["key=LSH"], status=None)
    assert record["status"] == "unsupported" and "takes no filter" in record["reason"]


@pytest.mark.parametrize(
    "engine, settings, cause",
    [
        ("faiss", ["key=IVF8,Flta"], "Flta"),
        ("faiss", ["key=HNSW8", "nprobe=4"], "no parameter 'nprobe'"),
        ("faiss", ["key=HNSW8", "efConstuction=4"], "no parameter 'efConstuction'"),
        ("faiss", ["key=IVF8192,Flat"], "training points"),
        ("hnswlib", ["efConstruction=4"], "ef_construction"),
    ],
)
def test_bad_settings(data, engine, settings, cause):
    assert cause in data.refusal(engine, settings)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
def test_hnswlib_in_each_instruction_set(data, isa, metric):
    env = {"VECBENCH_ISA": isa}
    flags = ["--batch", 16, "--engine-threads", 2]
    record = data.bench("hnswlib", *flags, metric=metric, settings=["ef=400"], env=env)
    assert record["summary"]["recall"] > 0.98
    allowed = data.bench("flat", env=env)["engine_info"]["instructions"]
    assert record["engine_info"]["instructions"] == allowed


@pytest.mark.parametrize("isa", ISAS)
def test_faiss_obeys_the_instruction_cap(data, isa):
    faiss_used, allowed = (
        data.bench(engine, env={"VECBENCH_ISA": isa})["engine_info"]["instructions"]
        for engine in ("faiss", "flat")
    )
    assert faiss_used == allowed


@pytest.mark.parametrize("share", [0.2, 0.002])
def test_hnswlib_filters_and_pads(data, share):
    record = data.bench("hnswlib", "--filter", f"uniform:{share}")
    assert record["summary"]["recall"] > 0.98 and record["queries"]["invalid_ids"] == 0


@pytest.mark.parametrize(
    "engine, settings", [("faiss", ["key=IVF32,SQ8", "nprobe=2"]), ("hnswlib", ["M=4", "ef=10"])]
)
def test_a_saved_index_answers_as_the_built_one_did(data, tmp_path, engine, settings):
    flags = ["--keep-index", "--cache", tmp_path]
    built, loaded = (
        data.bench(engine, *flags, metric="cosine", settings=settings) for _ in range(2)
    )
    assert loaded["build"]["load_seconds"] > 0
    assert 0.2 < built["summary"]["recall"] == loaded["summary"]["recall"] < 1


@pytest.mark.skipif(SANITIZED, reason="builds a plug-in of its own")
def test_the_users_own_faiss(data, faiss, tmp_path):
    """Debian's, which is also the fallback."""
    options = [f"-DVECBENCH_DOWNLOADS={tmp_path}", "-DVECBENCH_FAISS=/usr", "-DVECBENCH_WERROR=ON"]
    run("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug", *options)
    run("cmake", "--build", tmp_path, "--target", "faiss_plugin")
    env = {"VECBENCH_PLUGIN_PATH": str(tmp_path / "lib" / "vecbench")}
    for settings in (["key=HNSW16", "efSearch=400"], ["key=IVF16,Flat", "nprobe=16"]):
        record = data.bench("faiss", *data.filter_flags, settings=settings, env=env)
        assert record["engine_info"]["instructions"] == "scalar"
        assert record["engine_info"]["version"] != faiss.__version__
        assert record["summary"]["recall"] > 0.98
