"""With cuvs/ beside it, stands in for an absent GPU: what OpenViking calls, on NumPy."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

float16, float32, uint32, asnumpy = np.float16, np.float32, np.uint32, np.asarray


class ndarray(np.ndarray):
    def set(self, values):
        self[:] = values


def empty(shape, dtype):
    return np.empty(shape, dtype).view(ndarray)


def asarray(values, dtype):
    return np.asarray(values, dtype).view(ndarray)


runtime = SimpleNamespace(
    getDeviceCount=lambda: 1, getDevice=lambda: 0, memGetInfo=lambda: (1 << 36, 1 << 36)
)
cuda = SimpleNamespace(runtime=runtime, Device=nullcontext, memory=None)
