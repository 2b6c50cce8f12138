"""The operators' CUDA kernels, on the emulator, against the generator's float64 answers."""

import json

import pytest
from support import BUILD, run, vecbench

pytestmark = pytest.mark.usefixtures("emulator")

PLUGIN = "--plugin", BUILD / "tests/gpu/plugins/operators/nvidia.so"

# Beyond the standard cases: more than one pass of the grid, of a block, or of a tile.
LARGE = [
    "add --type F16 --shape 600001",
    "rearrange --type F16,F64 --shape 3x130x70 --strides src=transposed",
    "rms_norm --type F32 --shape 2x40003",
    "rms_norm --type F16 --shape 300x8",
    "causal_softmax --type BF16 --shape 3x33001",
    "gemm --type F32 --shape a=70x33 --shape b=33x131 --strides a=spaced --set beta=2",
    "cdist --type F32 --shape x1=2x70x33 --shape x2=2x131x33 --set p=3",
    "random_sample --type F32 --shape 5000 --set topk=5000",
    "topksoftmax --type F32 --shape 300x70 --set topk=40",
]


def check(*files):
    lines = vecbench("ops", "test", *files, "--nvidia", *PLUGIN, "--run", 0, "--json")
    records = [json.loads(line) for line in lines.stdout.splitlines()]
    cases = [record for record in records if record["record"] == "case"]
    assert {case["status"] for case in cases} == {"ok"}
    return cases


def test_every_standard_case(tmp_path):
    vecbench("ops", "generate", "all", "-o", tmp_path)
    assert len({case["operator"]["name"] for case in check(*tmp_path.glob("*.gguf"))}) == 22


@pytest.mark.parametrize("case", LARGE)
def test_large_cases(tmp_path, case):
    vecbench("ops", "generate", *case.split(), "-o", tmp_path)
    check(*tmp_path.glob("*.gguf"))


def test_infiniop_test_takes_nvidia(tmp_path):
    vecbench("ops", "generate", "swiglu", "-o", tmp_path, "--shape", "4x9", "--type", "F16")
    words = BUILD / "bin/infiniop-test", tmp_path / "swiglu.gguf", *PLUGIN
    assert "PASS" in run(*words, "--nvidia", "--warmup", 1, "--run", 2).stdout
    assert "there is no GPU 1" in run(*words, "--nvidia:1", status=255).stderr
