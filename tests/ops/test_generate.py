"""Generated files, as the `gguf` package reads them and as NumPy would answer them."""

import re

import numpy as np
import operator_cases as cases
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operator_runs import check, generate
from support import ROOT, vecbench


def assert_numpy_agrees(case):
    with np.errstate(all="ignore"):
        expected = cases.answers(case.op, case.inputs(), case.attributes())
    for name, want in expected.items():
        got = case.tensors[name]
        assert got.shape == want.shape
        if case.op == "rearrange" or want.dtype.kind == "i" and case.op != "add":
            assert_array_equal(got, want, strict=True)
        elif got.dtype == np.float64:
            assert_allclose(got, want, rtol=1e-11, atol=1e-13)
        else:  # ml_dtypes rounds to BF16 by way of float32
            ulp = {"float32": 2e-7, "float16": 0, "bfloat16": 2**-7}[want.dtype.name]
            assert got.dtype == want.dtype
            assert_allclose(got.astype("f8"), want.astype("f8"), rtol=ulp)


@pytest.mark.parametrize("op", cases.OPERATORS)
def test_the_standard_cases(standard, op):
    listed = cases.read(standard / f"{op}.gguf")
    inputs = [(case, name) for case in listed for name in case.inputs()]
    for case in listed:
        assert case.op == op
        assert_numpy_agrees(case)
        if op not in ("gemm", "random_sample"):
            assert all(case.tensors[name].size == 0 for name in case.outputs())
    for case, name in inputs:  # a broadcast axis is stored once
        sizes = zip(case.shape(name), case.strides(name), strict=True)
        assert case.tensors[name].shape == tuple(size if stride else 1 for size, stride in sizes)

    types = {case.tensors[name].dtype.name for case, name in inputs}
    assert types >= {"float32", "float16", "bfloat16"}
    if op in ("ones", "zeros", "rearrange"):
        assert len(types) == len(cases.DTYPES)
    if op != "random_sample":
        assert any(0 in case.shape(name) for case, name in inputs)
        assert any(min(case.strides(name)) < 0 for case, name in inputs)
    if op in cases.ELEMENTWISE:
        broadcast = {name for case, name in inputs if 0 in case.strides(name)}
        assert broadcast == {name for _, name in inputs}


def test_no_standard_case_of_several_elements_is_weak(standard):
    weak = [record for record in check(*standard.iterdir()) if "weak_test" in record["flags"]]
    assert weak and all(re.search(r"\[0,|, 0\]|\[1\]", one["operator"]["shape"]) for one in weak)


def test_the_seed_decides_the_bytes(tmp_path):
    def made(op, *flags):
        return generate(tmp_path, op, "--shape", "300x256", "--type", "F16", *flags).read_bytes()

    for op in ("swiglu", cases.BCE, "topkrouter"):
        assert made(op, "--threads", 1) == made(op, "--threads", 3) != made(op, "--seed", 2)


def test_flags_describe_a_case(tmp_path):
    flags = "--shape 5x70 --shape 70x33 --strides b=transposed --strides c=40,1 --type F16,float32"
    path = generate(tmp_path, "gemm", *flags.split(), "--set", "beta=0.5", "--range", "a=3,4")
    first, second = cases.read(path)
    assert (first.tensors["a"].dtype, second.tensors["a"].dtype) == ("float32", "float16")
    assert [first.strides(name) for name in "abc"] == [(70, 1), (1, 70), (40, 1)]
    assert first.attributes() == {"alpha": 1, "beta": 0.5} and first.shape("c") == (5, 33)
    assert 3 <= first.tensors["a"].min() < 3.1 and 3.9 < first.tensors["a"].max() <= 4
    assert_numpy_agrees(second)


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_manuals_yaml(tmp_path, encoding, newline):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/operators.md").read_text(), re.S)[1]
    (tmp_path / "cases.yaml").write_text(text, encoding, newline=newline)
    generate(tmp_path, "all", "--cases", tmp_path / "cases.yaml")
    swiglu, gemm = (cases.read(tmp_path / f"{op}.gguf") for op in ("swiglu", "gemm"))
    assert (len(swiglu), len(gemm)) == (2, 3)
    assert swiglu[0].strides("a") == (11264, 1) and gemm[0].attributes()["alpha"] == 0.125
    for case in swiglu + gemm:
        assert_numpy_agrees(case)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("gem", "gemm"),
        ("gemm --shape 4x5 --shape 6x7", "b: has shape [6, 7], but must be [K, N]"),
        ("add --shape 4Kx4", "not a list of whole numbers"),
        ("add --shape 9999999999x9999999999", "overflows the limit of 16 GiB"),
        ("add --shape 4x4 --strides c=0,1", "an output cannot have a stride of 0"),
        ("add --shape 4x4 --strides a=2,1", "put two elements in one place"),
        ("add --shape 600000000x3 --strides a=3,2", "interleave the axes over more than"),
        ("add --shape 4x4 --set alpha=1", "unknown attribute 'alpha'"),
        ("rope --shape 2x2x4 --set algo=2", "algo: is 2"),
        ("sigmoid --type I32", "not defined for I32"),
        ("topksoftmax --shape 2x4", "topk: is 8, but a row of x has 4"),
    ],
)
def test_bad_requests(tmp_path, arguments, message):
    result = vecbench("ops", "generate", *arguments.split(), "-o", tmp_path / "out", status=2)
    assert message in result.stderr and not (tmp_path / "out").exists()


def test_a_fault_in_yaml_names_its_line(tmp_path):
    path = tmp_path / "cases.yaml"
    path.write_text("- op: add\n  shape: [3]\n- op: add\n  shape: [3]\n  strides: {a: paded}\n")
    result = vecbench("ops", "generate", "all", "--cases", path, "-o", tmp_path, status=2)
    assert re.search(r"cases.yaml:5.*paded.*padded", result.stderr)
