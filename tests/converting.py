"""Reading a file through `data convert`."""

import numpy as np
from support import vecbench


def read(name, *flags):
    out = name.parent / "out.npy"
    vecbench("data", "convert", name, out, *flags)
    return np.load(out)


def refusal(name, status=1):
    out = name.parent / "refused.npy"
    message = vecbench("data", "convert", name, out, status=status).stderr
    assert not out.exists()
    return message
