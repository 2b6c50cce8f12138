"""Wrong kernels must fail: planted.c has the bugs."""

import numpy as np
import operator_cases as cases
import pytest
from operator_cases import BCE, ELEMENTWISE, OPERATORS
from operator_runs import INFINIOP_TEST, PLANTED, check, generate, make_case, plant
from support import SANITIZED, real_data, run, vecbench


def but(*left_out, among=OPERATORS):
    return [op for op in among if op not in left_out]


FILLS, TOP_K = ["ones", "zeros"], ["topksoftmax", "topkrouter"]
FLOAT_OUTPUTS = but("random_sample")
ANY_LAYOUT = [*ELEMENTWISE, "cdist", "causal_softmax", BCE]
TWO_INPUTS = ["add", "sub", "mul", "swiglu", "addcmul", "clip", BCE]

# For each tensor, counted from the first output, the operators in which libinfiniop lets it have
# other than dense rows; and those in which the strides before the last are free.
STRIDED_ROWS = {
    0: [*ANY_LAYOUT, "gemm"],
    1: [*but(*FILLS, among=ANY_LAYOUT), "gemm"],
    2: [*TWO_INPUTS, "gemm", "cdist"],
    3: ["addcmul", "clip", BCE],
}
STRIDED = {**STRIDED_ROWS, 2: STRIDED_ROWS[2] + TOP_K}
STRIDED.update({n: STRIDED[n] + ["rms_norm", "rope"] for n in (0, 1)})

BUGS = {
    "does_nothing": OPERATORS,
    "clears": but("zeros"),
    "drops_tail": OPERATORS,
    "drops_last_term": ["gemm", "cdist", "random_sample", "topksoftmax"],
    "repeats_first_batch": but(*FILLS),
    **{f"ignores_strides {n}": ops for n, ops in STRIDED.items()},
    **{f"ignores_stride_signs {n}": ops for n, ops in STRIDED.items()},
    **{f"ignores_last_stride {n}": ops for n, ops in STRIDED_ROWS.items()},
    **{
        f"ignores_broadcasting {n}": but(*FILLS, "gemm", "cdist", "causal_softmax", among=ops)
        for n, ops in STRIDED_ROWS.items()
        if n
    },
    "writes_outside after": OPERATORS,
    "writes_outside before": OPERATORS,
    "writes_outside gap": STRIDED[0],
    "changes_input": OPERATORS,
    "reads_output": FLOAT_OUTPUTS,
    "sets_last nan": FLOAT_OUTPUTS,
    "sets_last inf": FLOAT_OUTPUTS,
    "scales 1.02": but("zeros", among=FLOAT_OUTPUTS),
    "adds_one_to_index": ["random_sample", *TOP_K],
    "takes_bf16_for_f16": but("zeros", "rearrange", "clip"),  # the two sort their bits alike
    "swaps 1": ["sub", "swiglu", "addcmul", BCE],
    "swaps 2": ["clip"],
    "swaps 3": ["rope"],
    "ignores_tensor 2": ["rms_norm", "rope"],
    "ignores_tensor 3": [BCE, "topkrouter"],
    "ignores_tensor 4": [BCE],
    "counts_positions": ["rope"],
    "masks_from_left": ["causal_softmax"],
    "overflows_exp": ["causal_softmax", "topksoftmax", "random_sample"],
    **{
        f"fixes_attribute {setting}": [op]
        for op, settings in {
            "addcmul": "value=1",
            "gemm": "beta=0 beta=1 alpha=1",
            "cdist": "p=2",
            "rms_norm": "epsilon=0 epsilon=1e-5",
            "rope": "algo=0 algo=1",
            BCE: "reduction=2",
            "random_sample": "topp=1 topk=100000 temperature=1 random_val=0.7",
            "topksoftmax": "norm=0 norm=1",
            "topkrouter": "routed_scaling_factor=2.5",
        }.items()
        for setting in settings.split()
    },
}


@pytest.fixture(scope="module")
def coarsest(tmp_path_factory):
    """The standard cases in BF16, whose tolerance hides the most."""
    folder = tmp_path_factory.mktemp("bf16")
    generate(folder, "all", "--type", "BF16")
    return folder


def caught(bug, folder, operators, *flags):
    """The operators of which a case fails."""
    files = [folder / f"{op}.gguf" for op in operators]
    flags = ["--plugin", PLANTED, "--run", 0, "--quiet", "--skip-unsupported", *flags]
    result = vecbench("ops", "test", *files, *flags, env={"PLANTED": bug}, status=None)
    lines = [line.split() for line in result.stdout.splitlines()]
    assert "end:" in lines[-1]
    return {words[3] for words in lines if words[0] in ("WRONG", "FAILED")}


def test_without_a_bug_nothing_fails(coarsest):
    assert not caught("none", coarsest, OPERATORS)


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_in_every_operator(coarsest, bug):
    # These show in any case, and cost a new process each time.
    flags = ["--case", 0] if bug.endswith(("after", "before", "changes_input")) else []
    assert caught(bug, coarsest, BUGS[bug], *flags) == set(BUGS[bug])


def test_a_narrower_type_is_caught(standard):
    rounded = but(*FILLS, among=FLOAT_OUTPUTS)
    assert caught("loses_precision F16", standard, rounded, "--filter", r"^\w+ F32") == set(rounded)
    doubles = but(*FILLS, among=[*ELEMENTWISE, "rms_norm", "rope"])
    assert caught("loses_precision F32", standard, doubles, "--filter", r"^\w+ F64") == set(doubles)


@pytest.mark.parametrize(
    "bug, reason",
    [
        ("does_nothing", "15 out of 15 values failed. First failed at index 0 with value nan"),
        ("writes_outside after", "the kernel wrote past the end of c, at offset 21"),
        ("writes_outside before", "the kernel wrote before the start of c, at offset -1"),
        ("writes_outside gap", "wrote into a gap between the elements of c, at offset 5"),
        ("writes_outside far", "status 99" if SANITIZED else "crashed: Segmentation fault"),
        ("changes_input", "the kernel changed its input a"),
        ("works_once", "The first call was right; this is a later one."),
    ],
)
def test_the_reason_names_the_fault(tmp_path, bug, reason):
    path = generate(tmp_path, "add", "--shape", "3x5", "--strides", "padded", "--type", "F32")
    [record] = plant(bug, path, runs=5)
    assert reason in record["reason"] and record["rounds"] == []


@pytest.mark.parametrize(
    "death, status, reason",
    [
        ("signal", "failed", "the kernel crashed: Trace/breakpoint trap"),
        ("exit", "failed", "ended its process with status 0"),
        ("error", "failed", "no <luck>"),
        ("hang", "timeout", "did not return in 0.3 s"),
    ],
)
def test_a_dying_kernel_fails_only_its_case(tmp_path, death, status, reason):
    sizes = [1] if death == "hang" else [5, 1, 5]  # on a busy machine, any case may time out
    listed = [make_case("sigmoid", "y", {"x": np.ones(size, "f4")}) for size in sizes]
    flags = ["--timeout", 0.3] if death == "hang" else []
    records = plant(f"dies {death}", cases.write(tmp_path / "a.gguf", listed), *flags)
    assert [one["status"] for one in records] == [status if n == 1 else "ok" for n in sizes]
    assert reason in records[sizes.index(1)]["reason"]


def test_integers_are_exact_whatever_the_tolerance(tmp_path):
    path = generate(tmp_path, "random_sample", "--shape", 32000, "--type", "F32")
    [record] = plant("adds_one_to_index", path, "--atol", 100, "--rtol", 0.5)
    assert record["operator"]["max_error"] == 1


def test_the_worst_error_is_placed_and_flags_win(tmp_path):
    case = make_case("sigmoid", "y", {"x": np.zeros((3, 4), "f4")})
    case.tensors["ans"][0, 1], case.tensors["ans"][2, 1] = 0.501, 0.51
    path = cases.write(tmp_path / "a.gguf", [case])
    [record] = check(path, status=1)
    assert record["reason"].startswith("2 out of 12 values failed. First failed at index 1 ")
    assert record["operator"]["error_at"] == "y[2, 1]"
    assert record["operator"]["max_error"] == pytest.approx(0.01)
    check(path, "--atol", 0.011)
    check(path, "--rtol", 0.02)
    check(path, "--atol", 0.009, "--rtol", 0.019, status=1)


def test_a_long_softmax_row_is_still_checked(tmp_path):
    path = generate(tmp_path, "causal_softmax", "--shape", "2x20000")
    assert [record["flags"] for record in check(path)] == [[]] * 3
    assert [record["status"] for record in plant("scales 1.05", path)] == ["wrong"] * 3


@pytest.mark.parametrize("name, weak", [("gemm", 11), ("mul", 22), ("clip", 45), ("add_extra", 0)])
def test_upstreams_weak_cases_are_flagged(name, weak):
    path = real_data(f"infiniop/{name}.gguf")  # the counts are those of its manifest
    assert run(INFINIOP_TEST, path).stdout.count("- weak test: ") == weak


def test_doing_nothing_passes_none_of_upstreams_cases_unflagged():
    records = plant("does_nothing", *real_data("infiniop").glob("*.gguf"))
    assert all("weak_test" in one["flags"] for one in records if one["status"] == "ok")
    assert sum(one["status"] == "wrong" for one in records) > 920
