"""A build with none of the optional libraries."""

import json
import re

import numpy as np
import pytest
from support import ROOT, SANITIZED, run
from vectors import load, save

pytestmark = [pytest.mark.peers, pytest.mark.skipif(SANITIZED, reason="makes a build of its own")]


def test_it_works_and_says_what_it_lacks(tmp_path):
    declared = (ROOT / "cmake/dependencies.cmake").read_text()
    names = re.findall(r"^optional_library\((\w+) ", declared, re.MULTILINE)
    options = [f"-DVECBENCH_WITH_{name}=OFF" for name in names]
    options += [f"-DVECBENCH_DOWNLOADS={tmp_path}", "-DVECBENCH_WERROR=ON"]
    run("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None", *options)
    run("cmake", "--build", tmp_path, "--target", "vecbench", timeout=900)
    program = tmp_path / "bin/vecbench"

    features = json.loads(run(program, "doctor", "--json").stdout)["features"]
    libraries = {feature["name"]: feature for feature in features}
    for name in names:
        assert libraries[name.lower()]["summary"]
        package = re.match(r"install (\S+)", libraries[name.lower()]["reason"])[1]
        assert package in (ROOT / "requirements/build.apt").read_text().split()
    rows = np.random.default_rng(1).random((50, 8), "f4")
    source, packed = save(tmp_path / "a.fvecs.gz", rows), tmp_path / "b.fbin.gz"
    run(program, "data", "convert", source, packed)
    assert np.array_equal(load(packed), rows)
    flags = "--metric", "l2", "--queries", 50, "--rounds", 1, "--json"
    record = json.loads(run(program, "bench", source, packed, *flags).stdout)
    assert record["summary"]["recall"] == 1
    for files in [(source, tmp_path / "c.hdf5"), (save(tmp_path / "d.hdf5", rows), packed)]:
        assert "install libhdf5-dev" in run(program, "data", "convert", *files, status=1).stderr
