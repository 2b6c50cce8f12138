"""Whose kernels run: libinfiniop, a plug-in or the built-in ones, and on which device."""

import shutil

import pytest
from operator_cases import OPERATORS
from operator_runs import INFINIOP_TEST, PLANTED, STAND_IN, check, generate, plant
from support import ROOT, VECBENCH, real_data, run, vecbench


@pytest.fixture
def add(tmp_path):
    return generate(tmp_path, "add", "--shape", "3x5", "--type", "F32", "--strides", "padded")


def install(library, folder, name="libinfiniop.so"):
    folder.mkdir(parents=True)
    (folder / name).symlink_to(library)
    return folder / name


@pytest.mark.parametrize("device", ["--cpu", "--nvidia:1"])
def test_every_operator_goes_through_the_abi(standard, device):
    flags = ["--library", STAND_IN, device, "--filter", r"^\w+ (F16|F64|I16|I64|BOOL)"]
    records = check(*standard.iterdir(), *flags, runs=1)
    assert {record["operator"]["name"] for record in records} == set(OPERATORS)
    assert {record["engine"] for record in records} == {"libinfiniop"}


def test_a_library_that_ignores_the_row_stride_is_exposed():
    files = sorted(real_data("infiniop").glob("*_rowstride.gguf"))
    assert len(check(*files, "--library", STAND_IN)) == 8
    records = check(*files, "--library", STAND_IN, env={"ROW_STRIDE_BUG": "1"}, status=1)
    assert [record["status"] for record in records] == ["wrong"] * 8


@pytest.mark.parametrize(
    "variable, folder", [("INFINI_ROOT", "lib"), ("HOME", ".infini/lib"), ("LD_LIBRARY_PATH", "")]
)
def test_an_installed_library_is_preferred_and_named(tmp_path, add, variable, folder):
    library, env = install(STAND_IN, tmp_path / "it" / folder), {variable: str(tmp_path / "it")}
    assert f"- backend=libinfiniop ({library}) on cpu:0" in run(INFINIOP_TEST, add, env=env).stdout
    assert f"libinfiniop ({library})" in vecbench("ops", "test", add, "-q", env=env).stdout
    assert check(add, "--backend", "builtin", env=env)[0]["engine"] == "builtin"


def test_nothing_falls_back_on_the_built_in_kernels(tmp_path, add):
    install(add, tmp_path / ".infini/lib")
    for flags, env, message in [
        ([], {"HOME": str(tmp_path)}, "cannot load libinfiniop"),
        ([], {"INFINI_ROOT": str(tmp_path)}, "cannot load libinfiniop"),
        (["--backend", "infiniop"], {}, "give --library PATH or set INFINI_ROOT"),
        (["--library", PLANTED], {}, "does not export infinirtInit"),
        (["--plugin", STAND_IN], {}, "does not export vb_operator_kernel_v1"),
        (["--plugin", tmp_path / "absent.so"], {}, "cannot load the plug-in"),
        (["--ascend"], {}, "device ascend:0 is not available"),
        (["--library", STAND_IN, "--ascend"], {}, "device ascend:0 is not available"),
        (["--library", STAND_IN, "--nvidia:2"], {}, "nvidia:2 is not available: the library finds"),
        (["--plugin", PLANTED, "--nvidia:2"], {}, "nvidia:2 is not available: there are two"),
    ]:
        result = run(INFINIOP_TEST, add, *flags, env=env, status=255)
        assert message in result.stderr and not result.stdout


def test_the_checks_reach_a_devices_memory(add):
    assert plant("none", add, "--nvidia", runs=3, status=0)[0]["params"] == {"device": "nvidia:0"}
    for bug in ("does_nothing", "writes_outside gap", "writes_outside after", "changes_input"):
        assert plant(bug, add, "--nvidia")[0]["status"] == "wrong"


def test_built_in_kernels_for_a_device_are_a_plug_in_beside_the_program(tmp_path, add):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(VECBENCH, tmp_path / "bin/infiniop-test")
    assert "no kernels for it" in run(program, add, "--nvidia", status=255).stderr
    plugin = install(PLANTED, tmp_path / "lib/vecbench/operators", "nvidia.so")
    (tmp_path / "lib/libvecbench.so").touch()
    printed = run(program, add, "--nvidia:1", env={"PLANTED": "clears"}, status=1).stdout
    assert f"builtin (vecbench's own kernels, {plugin}) on nvidia:1" in printed
    assert "--backend builtin --nvidia:1" in printed


def test_a_declined_case_fails_unless_skipped(tmp_path, add):
    doubles = generate(tmp_path, "gemm", "--shape", "2x2", "--shape", "2x2", "--type", "F64")
    for flags in [[], ["--library", STAND_IN]]:
        records = check(add, doubles, *flags, status=1)
        assert [record["status"] for record in records] == ["ok", "unsupported"]
        check(add, doubles, *flags, "--skip-unsupported")
        check(doubles, *flags, "--skip-unsupported", status=1)


@pytest.fixture(scope="module")
def infinicore():
    return run(ROOT / "scripts/infinicore").stdout.strip()


# Those that InfiniCore's release has, in its library and in its runner.
RELEASED = [*OPERATORS[:4], "clip", "rearrange", "gemm", "random_sample"]
RELEASED += ["rms_norm", "causal_softmax", "rope"]


@pytest.mark.peers
def test_infinicores_own_library(standard, infinicore):
    env = {"INFINI_ROOT": infinicore}
    records = check(*standard.iterdir(), env=env, status=1)
    assert {one["operator"]["name"] for one in records if one["status"] == "ok"} == set(RELEASED)
    # A true fault of that release: its F32 gemm multiplies c by a beta of 0, and so keeps a NaN.
    failures = [one for one in records if one["status"] not in ("ok", "unsupported")]
    assert {(one["operator"]["name"], one["dtype"]) for one in failures} == {("gemm", "float32")}
    assert all(one["operator"]["shape"].endswith("beta=0") for one in failures)
    result = run(INFINIOP_TEST, standard / "add.gguf", "--nvidia", env=env, status=255)
    assert "device nvidia:0 is not available" in result.stderr


@pytest.mark.peers
@pytest.mark.parametrize("op", RELEASED)
def test_infinicores_own_runner_reads_our_files(standard, infinicore, op):
    path = standard / f"{op}.gguf"
    records = check(path, env={"INFINI_ROOT": infinicore}, status=None)
    declined = sum(record["status"] == "unsupported" for record in records)
    result = run(f"{infinicore}/bin/infiniop-test", path, "--rtol", 0.008, status=declined)
    assert result.stdout.count("PASS") == len(records) - declined > 0
