"""Each operator as a careful user of NumPy or PyTorch would write it.

Outputs are allocated beforehand wherever the library can write into one. Where there are several
good ways, all are timed and the fastest counts.
"""

import numpy as np
import torch
import torch.nn.functional as F
from operator_cases import BCE, FORMULAS, bfloat16


def operands(case):
    """The inputs by name, and the first output, laid out as the case asks."""
    inputs, arrays = case.inputs(), {}
    output = case.outputs()[0]
    for name in {*inputs, output}:
        shape, strides, dtype = case.shape(name), case.strides(name), case.tensors[name].dtype
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        raw = np.zeros(span * dtype.itemsize + 64, np.uint8)
        steps = [stride * dtype.itemsize for stride in strides]
        arrays[name] = np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64, steps)
        if name in inputs:
            arrays[name][...] = inputs[name]
    return {name: arrays[name] for name in inputs}, arrays[output]


def to_torch(array):
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def numpy_ways(op, inputs, out, attributes):
    x = list(inputs.values())
    in_place = {
        "add": lambda: np.add(*x, out=out),
        "sub": lambda: np.subtract(*x, out=out),
        "mul": lambda: np.multiply(*x, out=out),
        "atanh": lambda: np.arctanh(*x, out=out),
        "reciprocal": lambda: np.reciprocal(*x, out=out),
        "clip": lambda: np.maximum(np.minimum(x[0], x[2], out=out), x[1], out=out),
        "addcmul": lambda: np.add(np.multiply(x[1], x[2], out=out), x[0], out=out),
        "ones": lambda: out.fill(1) or out,
        "zeros": lambda: out.fill(0) or out,
        "rearrange": lambda: np.copyto(out, x[0]) or out,
    }
    if op == "gemm" and out.dtype == np.float32:
        return [lambda: np.matmul(x[0], x[1], out=out)]
    if op in in_place:
        return [in_place[op]]

    def through_float32():  # NumPy has no fast 16-bit arithmetic
        wide = {
            n: a if n == "pos_ids" else a.astype(np.float32, copy=False) for n, a in inputs.items()
        }
        result = FORMULAS[op](**wide, **attributes)
        return result[0] if isinstance(result, tuple) else result.astype(out.dtype, copy=False)

    return [through_float32]


def torch_softmax(x, out):
    rows, columns = x.shape[-2:]
    mask = torch.full((rows, columns), -torch.inf, dtype=x.dtype).triu(columns - rows + 1)
    return [lambda: torch.softmax(torch.add(x, mask, out=out), -1)]


def torch_rope(x, positions, sin, cos, out, algo):
    half = x.shape[-1] // 2
    parts = (np.s_[..., :half], np.s_[..., half:]) if algo else (np.s_[..., ::2], np.s_[..., 1::2])
    (u, v), (first, second) = [x[part] for part in parts], [out[part] for part in parts]
    turns = torch.complex(cos.float(), sin.float())[:, None]
    sin, cos = sin[:, None], cos[:, None]

    def by_parts():
        s, c = sin[positions], cos[positions]
        torch.mul(u, c, out=first).addcmul_(v, s, value=-1)
        torch.mul(u, s, out=second).addcmul_(v, c)
        return out

    def as_complex():
        pairs = torch.view_as_complex(x.float().contiguous().unflatten(-1, (half, 2)))
        return torch.view_as_real(pairs * turns[positions]).flatten(-2).to(x.dtype)

    return [by_parts] if algo else [by_parts, as_complex]


def torch_sample(data, random_val, topp, topk, temperature, voc):
    weights = torch.softmax(data.float() / temperature, 0)
    values, indices = weights.topk(min(topk, voc))
    sums = values.cumsum(0)
    return indices[torch.searchsorted(sums, random_val * sums[-1].clamp(max=topp))]


def torch_route(x, bias, topk, routed_scaling_factor):
    gates = x.float().sigmoid()
    groups = (gates + bias).view(len(x), 8, 32)
    dropped = groups.topk(2).values.sum(-1).topk(4, largest=False, sorted=False).indices
    groups.scatter_(1, dropped[..., None].expand(-1, -1, 32), 0)
    values = gates.gather(1, groups.view(len(x), 256).topk(topk).indices)
    return values * (routed_scaling_factor / (values.sum(-1, keepdim=True) + 1e-9))


def torch_ways(op, inputs, out, attributes):
    x, out, a = [to_torch(array) for array in inputs.values()], to_torch(out), attributes
    if op == "causal_softmax":
        return torch_softmax(*x, out)
    if op == "rope":
        return torch_rope(*x, out, **a)
    silu = torch.ops.aten.silu.out
    ways = {
        "add": [lambda: torch.add(*x, out=out)],
        "sub": [lambda: torch.sub(*x, out=out)],
        "mul": [lambda: torch.mul(*x, out=out)],
        "swiglu": [lambda: silu(x[1], out=out).mul_(x[0]), lambda: F.silu(x[1]).mul_(x[0])],
        "sigmoid": [lambda: torch.sigmoid(*x, out=out)],
        "silu": [lambda: silu(*x, out=out), lambda: F.silu(*x)],
        "atanh": [lambda: torch.atanh(*x, out=out)],
        "reciprocal": [lambda: torch.reciprocal(*x, out=out)],
        "addcmul": [lambda: torch.addcmul(*x, out=out)],
        "clip": [lambda: torch.clamp(*x, out=out)],
        "ones": [lambda: out.fill_(1)],
        "zeros": [out.zero_],
        "rearrange": [lambda: out.copy_(*x)],
        "gemm": [
            lambda: torch.mm(x[0], x[1], out=out),
            lambda: out.copy_(x[0].float() @ x[1].float()),
        ],
        "cdist": [lambda: torch.cdist(x[0].float(), x[1].float()).to(out.dtype)],
        "rms_norm": [lambda: F.rms_norm(x[0], x[1].shape, x[1], a["epsilon"])],
        BCE: [
            lambda: F.binary_cross_entropy_with_logits(
                *x, reduction=("none", "mean")[a["reduction"]]
            )
        ],
        "random_sample": [lambda: torch_sample(*x, **a)],
        "topksoftmax": [
            lambda: torch.softmax(x[0], -1, dtype=torch.float32).topk(a["topk"]).values
        ],
        "topkrouter": [lambda: torch_route(*x, **a)],
    }
    return ways[op]
