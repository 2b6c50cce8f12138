"""For the tests of real systems: where they are installed, and watching what a case starts."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from support import ROOT, VECBENCH

SYSTEMS = Path(os.environ.get("VECBENCH_SYSTEMS", ROOT / "build/systems"))
ALL = 0.999  # the recall of exact search in float32, which may round a near tie the other way


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def processes_in(folder):
    """Id and command line of each process that runs in the folder, even if that was removed."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "cwd").startswith(str(folder)):
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


def is_tidy(folder):
    return not processes_in(folder) and not any(folder.iterdir())


@contextlib.contextmanager
def endless_case(data, engine, *flags):
    """A service-layer `bench` that searches until something happens to it."""
    files = data.folder / "base.fbin", data.folder / "query.fbin"
    fixed = "--metric=l2", "--layer=service", "--rounds=1000", "--queries=1000", "--time=1h"
    command = [VECBENCH, "bench", *files, "--engine", engine, "--json", *fixed, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as case:
        try:
            yield case
        finally:
            case.kill()


def record_of(case):
    return json.loads(case.communicate(timeout=120)[0])
