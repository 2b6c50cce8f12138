"""A small data set, and `vecbench bench` over it, for the tests of single engines."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support import VECBENCH, run
from vectors import save


@dataclass
class Data:
    rows: np.ndarray
    queries: np.ndarray
    passing: np.ndarray
    folder: Path

    @property
    def filter_flags(self):
        return ["--attributes", self.folder / "a.csv", "--filter", "wanted = 1"]

    def run(self, engine, *flags, metric="l2", settings=(), program=VECBENCH, **options):
        files = self.folder / "base.fbin", self.folder / "query.fbin"
        flags += tuple(word for setting in settings for word in ("--set", setting))
        brief = ["--rounds", 1, "--queries", len(self.queries), "--json"]
        return run(
            program,
            "bench",
            *files,
            "--engine",
            engine,
            "--metric",
            metric,
            *brief,
            *flags,
            **options,
        )

    def bench(self, *arguments, **options):
        return json.loads(self.run(*arguments, **options).stdout)

    def refusal(self, engine, settings, *flags, **options):
        result = self.run(engine, *flags, settings=settings, status=None, **options)
        assert result.returncode in (1, 2)
        return result.stdout + result.stderr

    def recall(self, found, passing=True):
        """Recall@10 under l2."""
        distances = ((self.queries[:, None].astype(float) - self.rows) ** 2).sum(2)
        truth = np.argsort(np.where(passing, distances, np.inf))[:, :10]
        return np.mean([len(set(a) & set(b)) for a, b in zip(truth, found, strict=True)]) / 10


def make_data(folder, dim=16):
    """Rows differ in length, so that each metric ranks them in its own way."""
    random = np.random.default_rng(11)
    vectors = random.normal(size=(2200, dim)) * random.uniform(0.5, 2, (2200, 1))
    rows, queries = np.split(vectors.astype(np.float32), [2000])
    passing = random.random(len(rows)) < 0.3
    save(folder / "base.fbin", rows)
    save(folder / "query.fbin", queries)
    np.savetxt(folder / "a.csv", passing, "%d", header="wanted", comments="")
    return Data(rows, queries, passing, folder)
