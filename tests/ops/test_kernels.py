"""The built-in kernels, against InfiniCore's answers, NumPy's and the generator's."""

import json
import random

import numpy as np
import operator_cases as cases
import pytest
from ml_dtypes import bfloat16
from operator_runs import INFINIOP_TEST, check, generate, make_case
from support import ISAS, real_data, run, vecbench

LAYOUTS = ["dense", "padded", "permuted", "flipped", "transposed", "reversed", "spaced"]


def passes(*arguments, isa):
    """How many cases ran. Any failure fails the test."""
    result = vecbench("ops", "test", *arguments, "--quiet", env={"VECBENCH_ISA": isa})
    return int(result.stdout.split(" passed")[0])


@pytest.mark.parametrize("isa", ISAS)
def test_upstreams_cases_pass_with_default_flags(isa):
    assert passes(*real_data("infiniop").glob("*.gguf"), isa=isa) == 933


def test_upstreams_cases_pass_through_the_drop_in():
    folder, total = real_data("infiniop"), 0
    for line in (folder / "MANIFEST.tsv").read_text().splitlines()[1:]:
        name, _, count, _ = line.split("\t")
        assert run(INFINIOP_TEST, folder / name).stdout.count("Status: PASS") == int(count)
        total += int(count)
    assert total == 933


@pytest.mark.parametrize("isa", ISAS)
def test_the_standard_cases_pass(standard, isa):
    assert passes(*standard.iterdir(), "--run", 0, isa=isa) > 2500


def random_case(draw, op):
    def size(most):
        return draw.choice([1, 2, 3, 16, 32, 64, draw.randint(1, most), draw.randint(1, most)])

    rows, width, depth = size(40), size(700), draw.choice([size(40), 2 * size(600)])
    batch, chosen = draw.choice([[], [2], [3]]), {}
    shape = {
        "gemm": {"a": [*batch, rows, depth], "b": [*draw.choice([[], batch]), depth, size(150)]},
        "cdist": {"x1": [*batch, rows, depth], "x2": [*batch, size(150), depth]},
        "causal_softmax": [*batch, rows, rows + width - 1],
        "rope": [*batch, rows, size(5) % 6 + 1, 2 * size(70)],
        "random_sample": [width * size(60)],
        "topksoftmax": [rows, width + 8],
        "topkrouter": [rows, 256],
    }.get(op, [*batch, rows, width])
    for name, values in {
        "gemm": {"alpha": [1, -0.5], "beta": [0, 0, 1.5]},
        "cdist": {"p": [2, 2, 1, 1.5, "inf"]},
        "rope": {"algo": [0, 1]},
        cases.BCE: {"reduction": [0, 1, 2]},
        "random_sample": {"topk": [1, 5, 300], "topp": [0.5, 1], "random_val": [0.2, 0.9]},
        "topksoftmax": {"topk": [1, 3, 8], "norm": [0, 1]},
    }.get(op, {}).items():
        chosen[name] = draw.choice(values)
    strides = {name: draw.choice(LAYOUTS + ["dense"] * 4) for name in TENSORS[op]}
    return {"op": op, "shape": shape, "strides": strides, "set": chosen}


TENSORS = {
    **dict.fromkeys(["add", "swiglu", "gemm"], ["a", "b", "c"]),
    **dict.fromkeys(["sigmoid", "ones", "causal_softmax"], ["x", "y"]),
    "rearrange": ["src", "dst"],
    "cdist": ["x1", "x2", "out"],
    "rms_norm": ["x", "w", "y"],
    "rope": ["x", "y", "sin_table", "pos_ids"],
    cases.BCE: ["logits", "target", "out"],
    "random_sample": ["data"],
    "topksoftmax": ["x", "values", "indices"],
    "topkrouter": ["x", "correction_bias", "indices"],
}


def test_random_shapes_and_layouts(tmp_path):
    draw = random.Random(5)
    listed = [random_case(draw, op) for op in [*TENSORS] * 8 + ["gemm"] * 70 + ["cdist"] * 10]
    (tmp_path / "cases.yaml").write_text(json.dumps(listed))
    generate(tmp_path, "all", "--cases", tmp_path / "cases.yaml")
    for isa, threads in zip(ISAS, [2, 5, 3], strict=True):
        assert passes(*tmp_path.glob("*.gguf"), "--run", 0, "--threads", threads, isa=isa) > 600


def test_short_rows_and_odd_depths_on_many_threads(tmp_path):
    """The gaps of a padded input hold NaN, which shows a read past the end of a row."""
    rows = [
        {"op": op, "shape": shape, "strides": strides}
        for op, shapes in {
            "rms_norm": [[9001, 3], [5, 401, 1], [3, 301, 15]],
            "causal_softmax": [[3001, 3, 3], [700, 2, 7], [3, 150, 151]],
            "rope": [[3, 701, 6]],
        }.items()
        for shape in shapes
        for strides in ["dense", "padded", {"x": "permuted"}, {"y": "spaced"}]
    ]
    products = [
        {"op": "gemm", "shape": {"a": [*batch, m, k], "b": [k, n]}, "strides": strides}
        | {"set": {"beta": k % 3}}
        for *batch, m, k, n in [(701, 3, 100), (7, 17, 65), (13, 1031, 70), (3, 130, 33, 200)]
        for strides in ["dense", "padded", {"a": "padded", "b": "transposed"}, {"c": "spaced"}]
    ]
    listed = [{**case, "type": ["F32", "F16", "BF16"]} for case in rows + products]
    (tmp_path / "cases.yaml").write_text(json.dumps(listed))
    generate(tmp_path, "all", "--cases", tmp_path / "cases.yaml")
    for isa, threads in zip(ISAS, [1, 7, 64], strict=True):
        files = tmp_path.glob("*.gguf")
        assert passes(*files, "--run", 0, "--threads", threads, isa=isa) == 3 * len(listed)


@pytest.mark.parametrize(
    "op, flags",
    [
        ("gemm", "--shape 1x1028 --shape 1028x4201"),
        ("gemm", "--shape 2x771 --shape 771x100"),
        ("gemm", "--shape 3x1030 --shape 1030x700 --strides b=transposed"),
        ("gemm", "--shape 1700x40 --shape 40x70 --strides padded --set beta=1"),
        ("gemm", "--shape 70x1100 --shape 1100x450"),
        ("cdist", "--shape 2x1031 --shape 900x1031"),
    ],
)
def test_products_of_several_blocks(tmp_path, op, flags):
    path = generate(tmp_path, op, *flags.split())
    for isa in ISAS:
        assert passes(path, "--run", 0, "--threads", 3, isa=isa) == 3


@pytest.mark.parametrize(
    "op, flags",
    [
        ("clip", "--shape 1030x4099 --type BF16 --strides y=padded"),
        ("rms_norm", "--shape 1030x4104 --type F32"),
        ("causal_softmax", "--shape 1030x4104 --type F32"),
        ("rope", "--shape 1030x32x128 --type F32"),
        ("rope", "--shape 1030x32x128 --type F32 --set algo=1"),
        ("rearrange", "--shape 1030x2051 --type I64 --strides dst=padded"),
    ],
)
def test_outputs_large_enough_to_pass_the_caches_by(tmp_path, op, flags):
    path = generate(tmp_path, op, *flags.split())
    for isa in ISAS[1:]:
        assert passes(path, "--run", 0, isa=isa) == 1
    path.unlink()


@pytest.mark.parametrize("isa", ISAS)
def test_every_16_bit_value_and_the_special_ones(tmp_path, isa):
    every = np.arange(2**16, dtype="u2")
    wide = every.view(bfloat16).astype("f4")
    unary = [("sigmoid", "x", "y"), ("silu", "input", "output"), ("atanh", "a", "y")]
    with np.errstate(all="ignore"):
        listed = [
            make_case(op, output, {name: x})
            for op, name, output in [*unary, ("reciprocal", "x", "y")]
            for x in (every.view("f2"), every.view(bfloat16), wide, wide.astype("f8"))
        ]
    # With so small an atol, small results too must be right to their last place.
    assert passes(cases.write(tmp_path / "all.gguf", listed), "--atol", 6e-8, "--run", 0, isa=isa)


def test_masked_logits_and_equal_rows(tmp_path):
    x = np.random.default_rng(1).normal(size=(5, 67)).astype("f4")
    masked = np.where(np.arange(67) % 3 == 1, -np.inf, x).astype("f4")
    listed = [
        make_case("causal_softmax", "y", {"x": masked}),
        make_case("causal_softmax", "y", {"x": masked.astype("f2")}),
        make_case("cdist", "out", {"x1": x + 1000, "x2": x + 1000}),
    ]
    path = cases.write(tmp_path / "special.gguf", listed)
    for isa in ISAS:
        assert len(check(path, env={"VECBENCH_ISA": isa})) == 3
