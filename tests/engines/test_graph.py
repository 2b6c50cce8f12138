"""The graph engine through `vecbench bench`. tests/unit has its hard data, writes and files."""

import pytest
from engine_cases import make_data
from support import ISAS

NARROW = ["graph_degree=16", "itopk_size=48"]  # a wider search would scan so few rows


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("graph"))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("codes", ["int4", "int8"])
def test_every_instruction_set_finds_the_neighbours(data, isa, codes):
    record = data.bench("graph", settings=[*NARROW, f"codes={codes}"], env={"VECBENCH_ISA": isa})
    assert record["summary"]["recall"] > 0.93 and record["scanned"] == codes


def test_concurrent_clients_and_batches_get_the_same_answers(data):
    loads = [[], ["--threads", 4], ["--batch", 20, "--engine-threads", 2]]
    settings = ["graph_degree=8", "itopk_size=10"]
    recalls = [data.bench("graph", *load, settings=settings)["summary"]["recall"] for load in loads]
    assert recalls[0] < 1 and recalls == pytest.approx([recalls[0]] * 3)


def test_a_cached_index_gives_the_same_recall(data, tmp_path):
    flags = ["--keep-index", "--cache", tmp_path, *data.filter_flags]
    first, second = (data.bench("graph", *flags, settings=NARROW) for _ in range(2))
    assert second["build"]["cached"] and not first["build"]["cached"]
    assert first["summary"]["recall"] == second["summary"]["recall"] > 0.95


@pytest.mark.parametrize(
    "settings, cause",
    [
        (["graph_degree=3"], "graph_degree"),
        (["graph_degree=257"], "256"),
        (["itopk_size=0"], "itopk_size"),
        (["graph_degree=64", "intermediate_graph_degree=32"], "(32) is below graph_degree (64)"),
    ],
)
def test_parameters_out_of_range_are_refused(data, settings, cause):
    assert cause in data.refusal("graph", settings)
