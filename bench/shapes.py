"""The shapes of bench/wide: one plain job, changed in one or two respects at a time."""

from dataclasses import asdict, dataclass, replace

import numpy as np

DIMS = (3, 100, 769, 4096)
METRICS = ("ip", "cosine", "l1")
DTYPES = ("float16", "float64", "uint8", "int8", "int32")


@dataclass(frozen=True)
class Shape:
    rows: int = 100_000
    dim: int = 100
    queries: int = 300
    k: int = 10
    metric: str = "l2"
    dtype: str = "float32"

    def __str__(self):
        usual = asdict(Shape())
        changed = [f"{key}={value}" for key, value in asdict(self).items() if value != usual[key]]
        return " ".join(changed) or "plain"

    def with_dim(self, dim):
        """Long rows are fewer, so that no one shape takes most of the time."""
        return replace(self, dim=dim, rows=self.rows // (1 + dim // 1000))

    def values(self):
        """The base and the queries: Gaussian, as widely as their type holds."""
        random = np.random.default_rng([self.rows, self.dim])
        rows = random.standard_normal((self.rows + self.queries, self.dim), dtype=np.float32)
        if self.metric == "hamming":
            rows = random.integers(0, 256, rows.shape, dtype=np.uint8)
        elif self.dtype == "int32":
            rows = rows * 5000
        elif self.dtype in ("uint8", "int8"):
            rows = (rows * 35).clip(-128, 127) + 128 * (self.dtype == "uint8")
        rows = rows.astype(self.dtype, copy=False)
        return rows[: self.rows], rows[self.rows :]


def variations(plain):
    return [
        *(plain.with_dim(dim) for dim in DIMS),
        *(replace(plain, k=k) for k in (1, 1000)),
        *(replace(plain, metric=metric) for metric in METRICS),
        *(replace(plain, dtype=dtype) for dtype in DTYPES),
        replace(plain, rows=1000),
    ]


def exact():
    many = [*variations(Shape()), Shape(dim=32, metric="hamming", dtype="uint8")]
    few = [replace(shape, queries=queries) for shape in many for queries in (1, 7)]
    crowds = [Shape(1000, dim, 100_000, k) for dim, k in ((3, 1), (100, 1), (100, 10), (769, 10))]
    small = [Shape(1000, dim, 7, k) for dim, k in ((3, 1), (100, 1000), (4096, 10))]
    return [*many, *few, *crowds, *small, Shape(10_000, queries=100_000), Shape(5_000_000)]


def one_at_a_time():
    """For an engine that is built once. Faiss's flat engine serves no hamming."""
    return variations(Shape(queries=50))


def graphs():
    plain = Shape(20_000, queries=600)
    served = [shape for shape in variations(plain) if shape.metric != "l1"]
    return [*(s for s in served if s.dtype != "int32"), replace(plain, rows=200_000)]


def services():
    """OpenViking's dimensions are multiples of 4."""
    plain = Shape(2000, queries=100)
    sized = [plain.with_dim(-dim % 4 + dim) for dim in DIMS]
    return [*sized, replace(plain, k=1), replace(plain, k=1000)]


def files():
    sized = [Shape(30_000_000 // dim, dim, 1) for dim in DIMS]
    return [*sized, Shape(1000, queries=1), *(Shape(queries=1, dtype=t) for t in DTYPES)]


def answers():
    return [Shape(queries=n, k=k) for n in (1, 7, 100_000) for k in (1, 1000) if n * k < 10**8]
