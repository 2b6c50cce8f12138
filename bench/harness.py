"""What the benchmarks share: their Python environment, their data, timing and result tables.

A benchmark is an executable script that calls `enter` before it imports anything third-party.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VECBENCH_BUILD", ROOT / "build")).resolve()
VECBENCH = BUILD / "bin" / "vecbench"
DATA = Path(os.environ.get("VECBENCH_BENCH_DATA", BUILD / "bench-data"))
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def enter(*groups: str) -> None:
    """Builds vecbench, installs requirements/GROUP.{apt,txt} and restarts in that environment."""
    if os.environ.get("VECBENCH_BENCH_READY"):
        DATA.mkdir(parents=True, exist_ok=True)
        return

    def listed(suffix: str) -> list[str]:
        return [g for g in ("bench", *groups) if (ROOT / "requirements" / (g + suffix)).exists()]

    subprocess.run([ROOT / "scripts/build"], check=True)
    subprocess.run([ROOT / "scripts/packages", *listed(".apt")], check=True)
    folder = subprocess.check_output([ROOT / "scripts/venv", *listed(".txt")], text=True).strip()
    # Settings left in the shell must not slow a peer down.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_", "MKL_"))}
    python = f"{folder}/python"
    os.execve(python, [python, *sys.argv], {**env, "VECBENCH_BENCH_READY": "1"})


def run(*command: object, env: dict[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    words = [str(word) for word in command]
    return subprocess.check_output(words, text=True, env={**os.environ, **(env or {})})


def fashion(part: str, rows: int, suffix: str) -> Path:
    """The first rows of Fashion-MNIST's "train" or "t10k", in a file that is made once."""
    path = DATA / f"fashion-{part}-{rows}{suffix}"
    if not path.exists():
        images = FASHION_MNIST / f"{part}-images-idx3-ubyte.gz"
        run(VECBENCH, "data", "convert", images, path, "--rows", rows)
    return path


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs: noise only ever adds time."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        best = min(best, time.perf_counter() - start)
    return best


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def verdict(name: str, ratio: float, target: float, at_most: bool = False) -> bool:
    """Prints a measured ratio beside its target, and returns whether it is met."""
    met = ratio <= target if at_most else ratio >= target
    bound = "at most" if at_most else "at least"
    print(f"{name}: {ratio:.2f}x (target: {bound} {target:g}x) {'ok' if met else 'MISSED'}")
    return met
