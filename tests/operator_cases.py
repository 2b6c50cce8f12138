"""Operator test files through the `gguf` package, and each operator's definition in NumPy.

Nothing here comes from vecbench, so tests take their expected values from it.
"""

from dataclasses import dataclass, field

import gguf
import numpy as np
from ml_dtypes import bfloat16

Code = gguf.GGMLQuantizationType
DTYPES = {
    Code.F32: np.float32,
    Code.F16: np.float16,
    Code.BF16: bfloat16,
    Code.F64: np.float64,
    Code.I8: np.int8,
    Code.I16: np.int16,
    Code.I32: np.int32,
    Code.I64: np.int64,
    Code.Q8_K: np.bool_,
}
ANSWERS = ("ans", "ans_fp64", "lable_values", "lable_indices")
BCE = "binary_cross_entropy_with_logits"


@dataclass
class Case:
    op: str
    tensors: dict = field(default_factory=dict)  # as stored
    keys: dict = field(default_factory=dict)  # attributes, NAME.shape and NAME.strides

    def shape(self, name):
        return tuple(self.keys.get(f"{name}.shape", self.tensors[name].shape))

    def strides(self, name):
        return tuple(self.keys.get(f"{name}.strides", [])[::-1])

    def outputs(self):
        return OUTPUTS.get(self.op) or [next(n for n in ("c", "y", "out") if n in self.tensors)]

    def inputs(self):
        """What the operator reads, with broadcast axes at their full size."""
        others = [*ANSWERS, *([] if self.op == "gemm" else self.outputs())]
        return {
            name: np.broadcast_to(values, self.shape(name))
            for name, values in self.tensors.items()
            if name not in others
        }

    def attributes(self):
        return {key: value for key, value in self.keys.items() if "." not in key}


def read(path):
    reader = gguf.GGUFReader(path)
    fields = {name: entry.contents() for name, entry in reader.fields.items()}
    cases = [Case(fields.pop(f"test.{n}.op_name")) for n in range(fields["test_count"])]
    for key, value in fields.items():
        if key.startswith("test."):
            _, number, name = key.split(".", 2)
            cases[int(number)].keys[name] = value
    for tensor in reader.tensors:
        _, number, name = tensor.name.split(".", 2)
        shape = [int(size) for size in tensor.shape[::-1]]
        dtype, count = DTYPES[tensor.tensor_type], int(tensor.n_elements)
        values = np.frombuffer(reader.data, dtype, count, int(tensor.data_offset))
        cases[int(number)].tensors[name] = values.reshape(shape)
    return cases


def write(path, cases, count=None, alignment=None):
    writer = gguf.GGUFWriter(path, "infiniop-test")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_uint64("test_count", len(cases) if count is None else count)
    adders = {bool: writer.add_bool, int: writer.add_int32, float: writer.add_float32}
    for number, case in enumerate(cases):
        writer.add_string(f"test.{number}.op_name", case.op)
        for name, value in case.keys.items():
            if isinstance(value, list) and not all(abs(item) < 2**31 for item in value):
                kinds = gguf.GGUFValueType
                writer.add_key_value(f"test.{number}.{name}", value, kinds.ARRAY, kinds.INT64)
            else:
                adders.get(type(value), writer.add_array)(f"test.{number}.{name}", value)
        for name, values in case.tensors.items():
            code = next(code for code, dtype in DTYPES.items() if values.dtype == dtype)
            writer.add_tensor(f"test.{number}.{name}", values, raw_dtype=code)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def largest(x, count):
    """The indices of each row's largest values, in falling order."""
    some = np.argpartition(-x, count - 1)[..., :count]
    return np.take_along_axis(some, np.argsort(-np.take_along_axis(x, some, -1)), -1)


def gemm(a, b, c, alpha, beta):
    return alpha * (a @ b) + beta * c if beta else alpha * (a @ b)


def cdist(x1, x2, p=2):
    if p == 2 and x1.shape[-2] * x2.shape[-2] > 10000:
        squares = (x1 * x1).sum(-1)[..., None] + (x2 * x2).sum(-1)[..., None, :]
        return np.sqrt(np.maximum(squares - 2 * x1 @ x2.swapaxes(-1, -2), 0))
    return np.linalg.norm(x1[..., :, None, :] - x2[..., None, :, :], p, axis=-1)


def causal_softmax(x):
    rows, columns = x.shape[-2:]
    return softmax(np.where(np.tri(rows, columns, columns - rows, bool), x, x.dtype.type(-np.inf)))


def rope(x, pos_ids, sin_table, cos_table, algo):
    half = x.shape[-1] // 2
    first, second = (
        (np.s_[..., :half], np.s_[..., half:]) if algo else (np.s_[..., ::2], np.s_[..., 1::2])
    )
    sin, cos, y = (
        sin_table[pos_ids][..., None, :],
        cos_table[pos_ids][..., None, :],
        np.empty_like(x),
    )
    y[first] = x[first] * cos - x[second] * sin
    y[second] = x[first] * sin + x[second] * cos
    return y


def cross_entropy(logits, target, weight=None, pos_weight=None, reduction=1):
    minus_log = np.maximum(-logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    gain = 1 if pos_weight is None else 1 + (pos_weight - 1) * target
    loss = (1 - target) * logits + gain * minus_log
    loss = loss if weight is None else loss * weight
    return np.atleast_1d([np.asarray, np.mean, np.sum][reduction](loss))


def random_sample(data, random_val, topp, topk, temperature, voc):
    if 0 in (random_val, topp, temperature) or topk == 1:
        return np.argmax(data)
    order = largest(data, min(topk, voc))
    weights = np.exp((data - data[order[0]]) / temperature)
    sums = np.cumsum(weights[order])
    return order[np.searchsorted(sums, random_val * min(sums[-1], topp * weights.sum()))]


def topksoftmax(x, topk, norm):
    indices = largest(x, topk)
    values = np.take_along_axis(x, indices, -1)
    return softmax(values) if norm else np.take_along_axis(softmax(x), indices, -1), indices


def topkrouter(x, correction_bias, topk, routed_scaling_factor):
    gates = sigmoid(x)
    groups = (gates + correction_bias).reshape(len(x), 8, 32)
    dropped = np.argsort(np.sort(groups)[..., -2:].sum(-1))[:, :4]
    np.put_along_axis(groups, dropped[..., None], 0, 1)
    indices = largest(groups.reshape(x.shape), topk)
    values = np.take_along_axis(gates, indices, -1)
    return values / (values.sum(-1, keepdims=True) + 1e-9) * routed_scaling_factor, indices


FORMULAS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "swiglu": lambda a, b: a * b / (1 + np.exp(-b)),
    "sigmoid": sigmoid,
    "silu": lambda input: input / (1 + np.exp(-input)),
    "atanh": lambda a: np.arctanh(a),
    "reciprocal": lambda x: 1 / x,
    "addcmul": lambda input, t1, t2, value=1: input + value * t1 * t2,
    "clip": lambda x, min_val, max_val: np.maximum(np.minimum(x, max_val), min_val),
    "ones": lambda x: np.ones(x.shape),
    "zeros": lambda x: np.zeros(x.shape),
    "rearrange": lambda src: src,
    "gemm": gemm,
    "cdist": cdist,
    "rms_norm": lambda x, w, epsilon: x * w / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon),
    "causal_softmax": causal_softmax,
    "rope": rope,
    BCE: cross_entropy,
    "random_sample": random_sample,
    "topksoftmax": topksoftmax,
    "topkrouter": topkrouter,
}
OPERATORS = list(FORMULAS)
ELEMENTWISE = OPERATORS[: OPERATORS.index("rearrange") + 1]
OUTPUTS = {
    "silu": ["output"],
    "rearrange": ["dst"],
    "random_sample": ["result"],
    "topksoftmax": ["values", "indices"],
    "topkrouter": ["values", "indices"],
}


def answers(op, inputs, attributes):
    """The answer tensors that a file should hold, by name."""
    unused = op in ("rearrange", "ones", "zeros")
    wide = {n: x if unused or n == "pos_ids" else x.astype(np.float64) for n, x in inputs.items()}
    result = FORMULAS[op](**wide, **attributes)
    if op.startswith("topk"):
        index_type = np.int64 if op == "topksoftmax" else np.int32
        return {
            "lable_values": result[0].astype(np.float32),
            "lable_indices": result[1].astype(index_type),
        }
    if op == "mul":
        return {"ans": result.astype(inputs["a"].dtype), "ans_fp64": result}
    return {"ans": np.asarray(result)}
