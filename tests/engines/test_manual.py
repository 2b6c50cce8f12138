"""The examples of docs/engines.md, run against an installed vecbench."""

import re
import sys

import pytest
from engine_cases import make_data
from support import BUILD, ROOT, SANITIZED, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="outside code has no sanitizer runtime")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def example(language):
    [code] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/engines.md").read_text(), re.S)
    return code


def test_the_engine_in_c(prefix, tmp_path):
    (tmp_path / "scan.c").write_text(example("c"))
    flags = ["-O2", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{prefix}/include"]
    run("cc", *flags, "scan.c", "-o", "scan.so", cwd=tmp_path)
    data, here = make_data(tmp_path), {"program": prefix / "bin/vecbench", "cwd": tmp_path}
    whole = data.bench("./scan.so", *data.filter_flags, "--batch", 3, **here)
    assert (whole["engine"], whole["summary"]["recall"]) == ("scan", 1)
    half = data.bench("scan", settings=["share=0.5"], env={"VECBENCH_PLUGIN_PATH": "."}, **here)
    assert half["summary"]["recall"] == pytest.approx(data.recall([range(1000)] * 200))


def test_the_class_in_python(prefix, tmp_path):
    (tmp_path / "scan.py").write_text(example("python"))
    data, here = make_data(tmp_path), {"program": prefix / "bin/vecbench", "cwd": tmp_path}
    settings = [f"interpreter={sys.executable}", "class=scan:Scan", "stride=2"]
    record = data.bench("python", settings=settings, **here)
    assert record["summary"]["recall"] == pytest.approx(data.recall([range(0, 2000, 2)] * 200))
    refused = data.bench("python", settings=settings, metric="ip", status=None, **here)
    assert refused["status"] == "unsupported"


@pytest.mark.peers
@pytest.mark.parametrize("engine", ["faiss", "hnswlib"])
def test_an_installed_plugin_needs_nothing_of_the_build(prefix, tmp_path, engine):
    libraries = run("ldd", next(prefix.glob(f"lib*/**/vecbench/{engine}.so"))).stdout
    assert str(ROOT) not in libraries
    record = make_data(tmp_path).bench(engine, program=prefix / "bin/vecbench")
    assert record["summary"]["recall"] > 0.95
