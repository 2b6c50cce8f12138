import json

import numpy as np
import pytest
from support import BUILD, vecbench
from vectors import save


class Bench:
    """Runs `vecbench bench` on 1000 random rows. Each query's first value is its number / 1000."""

    plugins = BUILD / "tests" / "plugins"

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log.txt"
        random = np.random.default_rng(7)
        queries = random.random((600, 4), np.float32)
        queries[:, 0] = np.arange(600) / 1000
        self.use(random.random((1000, 4), np.float32), queries)

    def use(self, base, queries, dtype=np.float32):
        self.base, self.queries = np.asarray(base, dtype), np.asarray(queries, dtype)
        self.files = [
            save(self.folder / "base.npy", self.base),
            save(self.folder / "queries.npy", self.queries),
        ]

    def words(self, flags):
        """The arguments for these flags, with quick defaults for those that they leave out."""
        words = flags.split()
        defaults = {"--metric": "l2", "--rounds": 2, "--engine": self.plugins / "mock.so"}
        if "--time" not in words:
            defaults["--queries"] = min(len(self.queries), 200)
        for flag, value in defaults.items():
            words += [] if flag in words else [flag, value]
        return ["bench", *self.files, *words, "--cache", self.folder / "cache"]

    def run(self, flags="", **options):
        result = vecbench(*self.words(flags), cwd=self.folder, **options)
        assert "Sanitizer" not in result.stderr, result.stderr
        return result

    def __call__(self, flags="", **options):
        return json.loads(self.run(flags + " --json", **options).stdout)

    def logged(self, kind):
        """The numbers on each of the mock engine's log lines of one kind."""
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return np.array([[float(word) for word in line[1:]] for line in lines if line[0] == kind])


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
