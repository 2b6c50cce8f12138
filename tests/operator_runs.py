"""Runs the operator commands."""

import json

import numpy as np
from operator_cases import Case, answers
from support import BUILD, vecbench

INFINIOP_TEST = BUILD / "bin/infiniop-test"
PLANTED = BUILD / "tests/ops/libplanted.so"
STAND_IN = BUILD / "tests/ops/libinfiniop.so"


def check(*arguments, runs=0, **options):
    """The case records of `ops test`."""
    result = vecbench("ops", "test", *arguments, "--json", "--run", runs, **options)
    return [json.loads(line) for line in result.stdout.splitlines()[1:]]


def plant(bug, *arguments, status=1, **options):
    return check(*arguments, "--plugin", PLANTED, env={"PLANTED": bug}, status=status, **options)


def generate(folder, op, *flags):
    vecbench("ops", "generate", op, "-o", folder, *flags)
    return folder / f"{op}.gguf"


def make_case(op, output, inputs, **attributes):
    """A dense case with NumPy's answer, for an operator with one output of the input's type."""
    tensors = {**inputs, **answers(op, inputs, attributes)}
    shape, dtype = tensors["ans"].shape, next(iter(inputs.values())).dtype
    tensors.setdefault(output, np.zeros([0] * len(shape), dtype))
    return Case(op, tensors, {f"{output}.shape": list(shape), **attributes})


def addition():
    a = np.arange(1, 13, dtype="f4").reshape(3, 4)
    return make_case("add", "c", {"a": a, "b": a * a})
