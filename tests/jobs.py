"""Jobs that tests start in the background, alone or as real MPI ranks, and kill."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import BUILD, SANITIZER_ENV, VECBENCH, run

MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Shared memory only, which also spares the search for network hardware.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "ASAN_OPTIONS": "exitcode=99:detect_leaks=0",  # Open MPI leaks
}


def rank_words(ranks, arguments):
    """`ranks` is a count, or for each rank the NAME=VALUE settings that it alone has."""
    if not shutil.which("mpirun") or not (BUILD / "lib/vecbench/support/mpi.so").exists():
        pytest.skip("Open MPI is not installed")
    if isinstance(ranks, int):
        return ["mpirun", "-np", ranks, VECBENCH, *arguments]
    programs = [[":", "-np", 1, "env", *own.split(), VECBENCH, *arguments] for own in ranks]
    return ["mpirun", *[word for program in programs for word in program][1:]]


def mpirun(ranks, *arguments, **options):
    return run(*rank_words(ranks, arguments), env=MPI_ENV, **options)


@contextlib.contextmanager
def started(words, **options):
    env = {**os.environ, **SANITIZER_ENV, **MPI_ENV}
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([str(word) for word in words], env=env, **streams, **options) as job:
        try:
            yield job
        finally:
            job.terminate()


def wait_for(job, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def process_of_rank(job, rank):
    for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
        if b"\0OMPI_COMM_WORLD_RANK=%d\0" % rank in Path(f"/proc/{child}/environ").read_bytes():
            return int(child)
    raise AssertionError(f"no rank {rank}")
