"""Runs the built programs, and finds third-party data."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VECBENCH_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("VECBENCH_TEST_DATA", ROOT.parent / "shared" / "data"))
VECBENCH = BUILD / "bin" / "vecbench"
SANITIZED = "VECBENCH_SANITIZED" in os.environ
ARM_ISAS = ["scalar", "neon", "neon-dotprod"]
ISAS = ARM_ISAS if platform.machine() == "aarch64" else ["scalar", "avx2", "avx512"]

# A test that needs an optional library is skipped by a build which says that it lacks it.
LACK = re.compile(r"this build has no \w+")

# A sanitizer's report must not pass for an ordinary refusal, which exits with 1.
SANITIZER_ENV = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


def run(program, *arguments, status=0, env=None, timeout=300, **options):
    """Runs a program and insists on its exit status, unless that is given as None."""
    result = subprocess.run(
        [str(word) for word in (program, *arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **SANITIZER_ENV, **(env or {})},
        timeout=timeout,
        **options,
    )
    lack = LACK.search(result.stderr + result.stdout)
    if lack and program == VECBENCH and "doctor" not in arguments:
        pytest.skip(lack[0])
    told = f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    assert status in (None, result.returncode), told
    return result


def vecbench(*arguments, **options):
    return run(VECBENCH, *arguments, **options)


def real_data(name):
    """A path under the third-party data folder. Skips the test if it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"third-party data is absent: {name}")
    return path
