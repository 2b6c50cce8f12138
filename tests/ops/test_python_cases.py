"""Cases from the user's own arrays, and a new operator's plug-in."""

import re
import sys

import numpy as np
import operator_cases as cases
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal
from operator_runs import check
from support import ROOT, SANITIZED, run, vecbench

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")

X = np.random.default_rng(1).normal(size=(6, 10)).astype("f4")


def test_the_manuals_new_operator(vb, tmp_path):
    manual = (ROOT / "docs/operators.md").read_text()
    script, source = (
        re.search(f"```{kind}\n(.*?)```", manual, re.S)[1] for kind in ("python", "c")
    )
    run(sys.executable, "-c", script, cwd=tmp_path)
    flags = ["leaky_relu.gguf", "--plugin", "leaky_relu.so"]
    for code, status in [(source.replace("j * x->strides[1]", "j"), 1), (source, 0)]:
        compiler = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", "-xc", "-"]
        run(*compiler, "-o", tmp_path / "leaky_relu.so", input=code)
        [record] = check(*flags, cwd=tmp_path, status=status, runs=5)
    assert record["operator"]["shape"] == "x [5, 37] strides [37, -1], y [5, 37], slope=0.1"
    assert "needs --plugin" in check(flags[0], cwd=tmp_path, status=1)[0]["reason"]
    result = vecbench("ops", "test", *flags, "--nvidia", cwd=tmp_path, status=1)
    assert "nvidia:0 is not available" in result.stderr


def test_arrays_keep_their_values_types_and_layouts(vb, tmp_path):
    a, b = X.astype(bfloat16).T[::-2], np.broadcast_to(X[0, :6].astype(bfloat16), (5, 6))
    c, wide = X[:, :6].astype(">f4"), X.astype("f8")
    top = cases.topksoftmax(wide, 3, True)
    listed = [
        vb.OperatorCase(
            "sub", {"a": a, "b": b}, {"c": a.astype("f8") - b.astype("f8")}, strides={"c": (1, 7)}
        ),
        vb.OperatorCase(
            "matmul",
            {"a": X, "b": X.T, "c": c},
            {"c": wide @ wide.T + 2.0 * c},
            {"alpha": 1, "beta": 2},
        ),
        vb.OperatorCase(
            "topksoftmax",
            {"x": X},
            {"values": top[0], "indices": top[1]},
            {"topk": 3, "norm": True},
        ),
        vb.OperatorCase("sigmoid", {"x": X[:0]}, {"y": X[:0]}),
    ]
    vb.write_operator_cases(tmp_path / "a.gguf", iter(listed))
    sub, gemm, *_ = cases.read(tmp_path / "a.gguf")
    assert [sub.strides(name) for name in "abc"] == [(-2, 10), (0, 1), (1, 7)]
    assert_array_equal(sub.tensors["a"], a, strict=True)
    assert_array_equal(sub.tensors["b"], b[:1], strict=True)
    assert_array_equal(gemm.tensors["c"], c)
    assert len(check(tmp_path / "a.gguf")) == 4


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"inputs": {"a": X}}, "b: the tensor is missing"),
        ({"inputs": {"a": X, "bb": X}}, "unknown tensor 'bb'"),
        ({"inputs": {"a": X, "b": X.astype("u1")}}, "b: has type uint8"),
        ({"answers": {"c": X[1:]}}, "c: has shape [5, 10]"),
        ({"strides": {"a": (0, 1)}}, "a: has a stride of 0, but its values differ"),
        ({"strides": {"a": (1,)}}, "a: strides (1,) do not suit its shape"),
        ({"strides": {"d": (1, 6)}}, "strides: 'd' is not one of"),
        ({"types": {"c": "float16"}}, "c: has type F16, but add needs F32"),
        ({"attributes": {"alpha": 1}}, "unknown attribute 'alpha'"),
    ],
)
def test_a_bad_case_is_refused_and_nothing_is_written(vb, tmp_path, changes, message):
    good = {"op": "add", "inputs": {"a": X, "b": X}, "answers": {"c": 2 * X}}
    listed = [vb.OperatorCase(**good), vb.OperatorCase(**{**good, **changes})]
    with pytest.raises(vb.Error, match=re.escape(f"a.gguf: case 1: {message}")):
        vb.write_operator_cases(tmp_path / "a.gguf", listed)
    assert not list(tmp_path.iterdir())
