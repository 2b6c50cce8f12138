"""The four GPU engines through `bench`, on the emulator."""

import json

import jsonschema
import numpy as np
import pytest
from engine_cases import Data
from layers.servers import SEARCH, Server, query
from support import BUILD, ROOT, SANITIZED, run, vecbench
from vectors import save

SMALL_GRAPH = ["graph_degree=8", "itopk_size=24"]
SETTINGS = {"cuda-flat": [], "cuda-graph": SMALL_GRAPH, "cuvs-flat": [], "cuvs-cagra": []}


def skip_if_absent(emulator, engine):
    if not (emulator / f"{engine[:4]}.so").exists():
        pytest.skip("cuVS's headers are absent: run scripts/plugins cuvs-headers")


def write(folder, rows, queries, share=0.6):
    passing = np.random.default_rng(2).random(len(rows)) < share
    save(folder / "base.fbin", rows)
    save(folder / "query.fbin", queries)
    np.savetxt(folder / "a.csv", passing, "%d", header="wanted", comments="")
    return Data(rows, queries, passing, folder)


def vectors(count, dim=7):
    """They differ in length, so that each metric ranks them in its own way."""
    random = np.random.default_rng(count)
    return (random.normal(size=(count, dim)) * random.uniform(0.5, 2, (count, 1))).astype("f4")


@pytest.fixture
def data(tmp_path):
    return write(tmp_path, vectors(601), vectors(20))


@pytest.fixture
def bench(emulator, data):
    def measure(engine, *flags, settings=(), on=data, **options):
        skip_if_absent(emulator, engine)
        flags = flags if "--batch" in flags else (*flags, "--batch", 10)
        return on.bench(
            f"emulated-{engine}", *flags, settings=[*SETTINGS[engine], *settings], **options
        )

    return measure


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
@pytest.mark.parametrize(
    "engine, scan, least",
    [
        ("cuda-flat", "int8", 1),
        ("cuda-flat", "float32", 1),
        ("cuda-flat", "float16", 0.98),
        ("cuda-graph", None, 0.93),
        ("cuvs-flat", "float32", 1),
        ("cuvs-flat", "float16", 0.98),
        ("cuvs-cagra", "int8", 0.93),
    ],
)
def test_metrics_and_precisions(bench, data, engine, scan, least, metric):
    flags = data.filter_flags if metric == "l2" else []
    record = bench(engine, *flags, metric=metric, settings=[f"scan={scan}"] if scan else [])
    assert (record["status"], record["exact"]) == ("ok", least == 1)
    assert record["scanned"] == (scan or "int8")
    assert record["summary"]["recall"] >= least


@pytest.mark.parametrize("engine", SETTINGS)
def test_fewer_rows_pass_than_are_asked_for(bench, tmp_path, engine):
    few = write(tmp_path, vectors(100), vectors(20), share=0.04)
    record = bench(engine, *few.filter_flags, on=few)
    assert 0 < record["filter"]["passing_rows"] < 10
    assert (record["status"], record["summary"]["recall"]) == ("ok", 1)
    assert not any(
        record["queries"][f"{fault}_ids"] for fault in ("repeated", "invalid", "filtered")
    )


@pytest.mark.parametrize("engine", SETTINGS)
def test_no_row_passes(emulator, tmp_path, engine):
    """Only a server's client can ask this: `bench` refuses such a filter."""
    skip_if_absent(emulator, engine)
    server = Server(tmp_path, "--engine", f"emulated-{engine}", "--set", "write_policy=lazy")
    try:
        server.create().upsert([{"name": f"n{i}", "v": [i, 0, 0, 0], "age": i} for i in range(9)])
        for age, wanted in [(3, ["n3"]), (99, []), (5, ["n5"])]:
            hits = server.search(filter={"op": "must", "field": "age", "conds": [age]})
            assert [hit["id"] for hit in hits] == wanted
    finally:
        server.stop()


def test_plain_products_in_stages_and_past_a_full_list(bench, tmp_path):
    rows = np.ones((36000, 1), "f4")
    rows[::9000] = 0
    record = bench(
        "cuda-flat", "--batch", 1, settings=["scan=float32"], on=write(tmp_path, rows, rows[:1])
    )
    assert (record["status"], record["summary"]["recall"]) == ("ok", 1)


def test_the_record_tells_of_the_gpu(bench, data):
    record = bench("cuda-flat")
    jsonschema.validate(record, json.loads((ROOT / "docs/records.schema.json").read_text()))
    assert "not a GPU" in record["engine_info"]["gpu"]
    assert record["engine_info"]["device"] == "emulated-cuda"
    assert record["engine_info"]["driver"] and record["engine_info"]["libraries"]
    assert 0 < record["build"]["transfer_seconds"] < record["build"]["seconds"]
    assert record["build"]["index_bytes"] == data.rows.nbytes + 601 * (128 + 16) + 7 * 4
    assert record["memory"]["peak_gpu_bytes"] > record["build"]["index_bytes"]
    assert record["memory"]["host_shadow_bytes"] == data.rows.nbytes


@pytest.mark.parametrize("engine", ["cuda-flat", "cuvs-flat"])
def test_buffers_and_streams(bench, data, tmp_path, engine):
    def events(*settings):
        log = tmp_path / f"{len(settings)}.log"
        flags = *data.filter_flags, "--threads", 2, "--batch", 5
        record = bench(engine, *flags, settings=settings, env={"EMULATED_GPU_LOG": str(log)})
        assert record["summary"]["recall"] == 1
        lines = [line.split() for line in log.read_text().splitlines()]
        waits = [stream for event, stream in lines if event == "wait"]
        return len(lines) - len(waits), waits

    allocations, waits = events()
    assert allocations <= 4 + 3 * 7  # the index; each client; and again after the first query
    assert len(set(waits)) > 1
    allocations, waits = events("buffers=per-call", "streams=shared")
    assert allocations > 4 * (len(waits) - 4)
    assert len(set(waits)) == 1


def cases_of_one_build(folder, engine, **keys):
    experiment = {"metric": "l2", "k": 10, "queries": 16, "rounds": 1, "passes": 1, "time": "1s"}
    experiment["datasets"] = [{"generate": "gaussian", "rows": 200, "dim": 8, "query-rows": 16}]
    experiment["engines"] = [{"engine": f"emulated-{engine}", **keys}]
    (folder / "e.yaml").write_text(json.dumps(experiment))
    vecbench("run", folder / "e.yaml", "-o", folder / "out")
    records = map(json.loads, (folder / "out/results.jsonl").read_text().splitlines())
    return [record for record in records if record["record"] == "case"]


def test_cuvs_moves_to_another_stream(emulator, tmp_path):
    skip_if_absent(emulator, "cuvs-flat")
    cases = cases_of_one_build(tmp_path, "cuvs-flat", search={"streams": ["per-thread", "shared"]})
    assert [case["status"] for case in cases] == ["ok", "ok"]


def test_a_case_does_not_inherit_the_peak_of_another(emulator, tmp_path):
    cases = cases_of_one_build(tmp_path, "cuda-flat", batch=[16, 1])
    assert [case["batch"] for case in cases] == [16, 1]
    many, one = (case["memory"]["peak_gpu_bytes"] for case in cases)
    assert many - one > 15 * 200 * 8  # each query has a list with room for every row


def test_the_graph_walks_and_a_wider_beam_finds_more(bench, tmp_path):
    hard = write(tmp_path, vectors(900, 24), vectors(20, 24))
    narrow, wide = (
        bench(
            "cuda-graph", "--keep-index", settings=[f"itopk_size={size}", "search_width=1"], on=hard
        )
        for size in (10, 110)
    )
    assert narrow["summary"]["recall"] < 0.9 < wide["summary"]["recall"]
    assert wide["build"]["cached"]


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_the_graph_finds_copies_and_zero_rows(bench, tmp_path, metric):
    rows = np.concatenate([np.repeat(vectors(200), 3, 0), np.zeros((30, 7), "f4")])
    queries = np.concatenate([vectors(15), vectors(5) / 1000])
    copies = write(tmp_path, rows, queries)
    record = bench("cuda-graph", *copies.filter_flags, metric=metric, on=copies)
    assert record["summary"]["recall"] > 0.97
    assert record["queries"]["repeated_ids"] == record["queries"]["filtered_ids"] == 0


def test_the_graph_scans_when_a_filter_hides_the_neighbourhood(bench, data):
    far = data.rows[:, 0] > 0
    np.savetxt(data.folder / "a.csv", far, "%d", header="wanted", comments="")
    data.queries[:, 0] = -3
    save(data.folder / "query.fbin", data.queries)
    record = bench("cuda-graph", *data.filter_flags, settings=["itopk_size=10"])
    assert record["summary"]["recall"] > 0.97


@pytest.mark.parametrize("engine", ["cuda-graph", "cuvs-flat", "cuvs-cagra"])
def test_a_saved_index_answers_alike(bench, engine):
    built, loaded = (bench(engine, "--keep-index", "--seed", 77) for _ in range(2))
    assert (built["build"]["cached"], loaded["build"]["cached"]) == (False, True)
    assert loaded["summary"]["recall"] == built["summary"]["recall"]


def test_cagra_takes_the_widest_beam_and_raises_a_narrow_one(bench):
    for size in (1, 2048):
        assert bench("cuvs-cagra", "-k", 100, settings=[f"itopk_size={size}"])["status"] == "ok"


@pytest.mark.parametrize(
    "layer, engine",
    [("collection", "cuda-graph"), ("collection", "cuvs-flat"), ("service", "cuda-flat")],
)
def test_under_the_collection_and_the_service(bench, tmp_path, layer, engine):
    small = write(tmp_path, vectors(250), vectors(6))
    record = bench(engine, "--layer", layer, "--batch", 1, "--change", 20, on=small)
    assert (record["status"], record["lifecycle"]["changed_rows"]) == ("ok", 20)
    assert record["summary"]["recall"] > 0.9
    assert record["memory"]["peak_gpu_bytes"] > small.rows.nbytes
    if layer == "collection":
        assert record["lifecycle"]["peak_gpu_bytes"] > small.rows.nbytes


@pytest.mark.parametrize("engine", SETTINGS)
def test_running_out_of_gpu_memory_fails_the_case(bench, engine):
    record = bench(engine, status=1, env={"EMULATED_GPU_BYTES": "10000"})
    assert record["status"] == "failed"
    assert "out of GPU memory" in record["reason"]


def test_values_that_float16_cannot_hold(bench, tmp_path):
    rows = vectors(50)
    rows[40, 3] = 7e4
    record = bench(
        "cuda-flat", settings=["scan=float16"], on=write(tmp_path, rows, rows[:10]), status=1
    )
    assert "row 40, column 3 is beyond 65504" in record["reason"]


def test_another_release_of_cuvs_is_refused(bench):
    record = bench("cuvs-flat", status=None, env={"EMULATED_CUVS_MINOR": "6"})
    assert record["status"] == "unsupported"
    assert ".06.0, but the plug-in was built for" in record["reason"]


@pytest.mark.parametrize("engine", SETTINGS)
def test_without_a_gpu_a_case_is_unsupported(data, engine):
    record = data.bench(engine, status=None, env={"CUDA_VISIBLE_DEVICES": ""})
    built = (BUILD / f"lib/vecbench/{engine[:4]}.so").exists()
    assert (record["status"], record.get("summary")) == ("unsupported", None)
    assert ("no GPU can be used" if built else "scripts/plugins cuda") in record["reason"]


def test_a_plug_in_that_cannot_load_is_unsupported(data, tmp_path):
    (tmp_path / "cuvs.so").write_text("not a library")
    record = data.bench("cuvs-flat", status=None, env={"VECBENCH_PLUGIN_PATH": str(tmp_path)})
    assert record["status"] == "unsupported"
    assert "cannot load" in record["reason"]


@pytest.mark.parametrize("layer", ["collection", "service"])
def test_without_a_gpu_every_layer_is_unsupported(data, layer):
    record = data.bench("cuda-flat", "--layer", layer, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert record["status"] == "unsupported"


def test_without_a_gpu_a_server_does_not_answer_from_the_cpu(tmp_path):
    if not (BUILD / "lib/vecbench/cuda.so").exists():
        pytest.skip("the GPU plug-ins are not built: run scripts/plugins cuda")
    server = Server(tmp_path, "--engine", "cuda-flat", env={"CUDA_VISIBLE_DEVICES": ""})
    try:
        with pytest.raises(AssertionError, match="no GPU can be used"):
            server.create()
        server.upsert([{"name": "a", "v": [1, 0, 0, 0]}])
        _, reply = server.send(SEARCH, query())
        assert reply["unsupported"] and "no GPU can be used" in reply["message"]
    finally:
        server.stop()


def test_without_a_gpu_truth_and_operators_say_so(data, tmp_path):
    hidden = {"status": 1, "env": {"CUDA_VISIBLE_DEVICES": ""}, "cwd": tmp_path}
    vecbench("ops", "generate", "add", "-o", tmp_path, "--shape", 3)
    for words in (
        "truth base.fbin query.fbin -o t.bin -k 1 --metric l2 --device cuda",
        "ops test add.gguf --nvidia --backend builtin",
    ):
        told = vecbench(*words.split(), **hidden).stderr
        assert (
            "no GPU can be used" in told or "scripts/plugins cuda" in told or "no kernels" in told
        )


@pytest.mark.skipif(SANITIZED, reason="the other tests run the same kernels")
def test_gpu_check(emulator, tmp_path):
    told = run(ROOT / "scripts/gpu-check", "--emulated", tmp_path).stdout
    assert "FAILED" not in told
    assert "emulated-cuda-graph" in (tmp_path / "report.html").read_text()
