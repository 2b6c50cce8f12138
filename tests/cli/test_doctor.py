"""`doctor` calls an engine available only if it can run."""

import json
import sys

from support import BUILD, VECBENCH, run, vecbench


def engines(**env):
    return {
        e["name"]: e for e in json.loads(vecbench("doctor", "--json", env=env).stdout)["engines"]
    }


def test_systems_that_are_not_installed(tmp_path):
    listed = engines(VECBENCH_SYSTEMS=str(tmp_path), PATH="")
    for name in ["openviking", "openviking-retrieval"]:
        assert not listed[name]["available"] and "scripts/systems" in listed[name]["reason"]
    assert not listed["python"]["available"] and "python3" in listed["python"]["reason"]


def test_a_python_that_lacks_the_package(tmp_path):
    python = tmp_path / "openviking/bin/python3"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    python.with_name("python").symlink_to(python)
    listed = engines(VECBENCH_SYSTEMS=str(tmp_path), PATH=str(python.parent))
    assert listed["python"]["available"]
    assert "has no openviking" in listed["openviking"]["reason"]


def test_gpu_engines_with_no_gpu():
    listed = engines(CUDA_VISIBLE_DEVICES="")
    built = (BUILD / "lib/vecbench/cuda.so").exists()
    for name in ["cuda-flat", "cuda-graph"]:
        assert not listed[name]["available"]
        assert ("no GPU can be used" if built else "scripts/plugins") in listed[name]["reason"]


def test_the_command_starts_without_the_large_libraries():
    linked = run("ldd", VECBENCH).stdout
    assert "libglib" in linked
    assert not [name for name in ["curl", "hdf5", "gnutls", "crypto", "icu"] if name in linked]
