"""The Arm build under QEMU, which shows what the kernels compute and nothing of their speed."""

import json
import platform

import numpy as np
import pytest
from support import ARM_ISAS, BUILD, ROOT, run, vecbench
from vectors import save

pytestmark = [
    pytest.mark.peers,
    pytest.mark.skipif(platform.machine() == "aarch64", reason="the other tests run on Arm here"),
]
FOLDER = BUILD / "arm"
# Cortex-A72 has no dot-product instructions, so QEMU stops at any that strays into plain NEON.
CPUS = {"scalar": "cortex-a72", "neon": "cortex-a72", "neon-dotprod": "neoverse-n1"}


@pytest.fixture(autouse=True, scope="module")
def built():
    run(ROOT / "scripts/arm", timeout=1800)


def emulate(isa, program, *arguments):
    env = {
        "QEMU_CPU": CPUS[isa],
        "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu",
        "QEMU_SET_ENV": f"LD_LIBRARY_PATH={FOLDER}/root/usr/lib/aarch64-linux-gnu",
        "VECBENCH_ISA": "scalar" if isa == "scalar" else "",
        "OMP_WAIT_POLICY": "passive",
    }
    return run("qemu-aarch64", FOLDER / program, *arguments, env=env).stdout


@pytest.mark.parametrize("isa", ARM_ISAS)
def test_the_cpu_chooses_the_kernels(isa):
    facts = json.loads(emulate(isa, "bin/vecbench", "doctor", "--json"))
    assert facts["machine"]["instructions"] == isa


def test_the_kernels():
    assert emulate("neon-dotprod", "tests/test_kernels").count("test(s) run") == len(ARM_ISAS)


ROWS = np.random.default_rng(1).normal(size=(1100, 101))
BYTES = np.random.default_rng(2).choice([0, 0, 1, 90, 127, 128, 254, 255, 255], (1100, 101))


@pytest.mark.parametrize(
    "rows, metrics",
    [
        (ROWS.astype("f4"), "l2 ip cosine l1"),
        (ROWS.astype("f2"), "l2 cosine"),
        (ROWS * 10.0 ** ROWS[:, :1].round(), "l2 ip"),
        (BYTES.astype("u1"), "l2 ip l1 hamming"),
        (BYTES.astype("i1"), "l2 ip"),
    ],
    ids=["float32", "float16", "float64", "uint8", "int8"],
)
def test_truth_has_the_same_bytes_as_here(tmp_path, rows, metrics):
    files = save(tmp_path / "base.npy", rows[:-73]), save(tmp_path / "queries.npy", rows[-73:])
    for metric in metrics.split():
        words = "truth", *files, "-k", 20, "--metric", metric, "-o"
        vecbench(*words, tmp_path / "here.bin")
        for isa in ARM_ISAS[1:]:
            emulate(isa, "bin/vecbench", *words, tmp_path / f"{isa}.bin")
            assert (tmp_path / f"{isa}.bin").read_bytes() == (tmp_path / "here.bin").read_bytes()


def test_the_graph():
    assert " 1 test(s) run" in emulate("neon-dotprod", "tests/test_graph_search", "every_metric*")


def test_the_operators(tmp_path):
    vecbench("ops", "generate", "all", "-o", tmp_path)
    said = emulate(
        "neon", "bin/vecbench", "ops", "test", *tmp_path.iterdir(), "--run", 0, "--quiet"
    )
    assert int(said.split(" passed")[0]) > 2500


def test_clang_tidy_accepts_the_neon_files():
    run(ROOT / "scripts/packages", "lint")
    run("clang-tidy", "-p", FOLDER, "--quiet", *ROOT.glob("src/**/neon*.c"))
