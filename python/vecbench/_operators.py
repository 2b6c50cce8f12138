"""Operator test cases from NumPy arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _library as c
from ._library import Error


@dataclass
class OperatorCase:
    """One test: arrays by the operator's names for its tensors. See docs/operators.md.

    `answers` holds what each output must become; an output that the kernel also reads is among the
    `inputs` too. The kernel gets an input in the array's own layout, and an output dense, unless
    `strides` gives others, in elements. `types` is for an output whose type is not the usual one.
    """

    op: str
    inputs: Mapping[str, ArrayLike]
    answers: Mapping[str, ArrayLike]
    attributes: Mapping[str, float] = field(default_factory=dict)
    strides: Mapping[str, Sequence[int]] = field(default_factory=dict)
    types: Mapping[str, DTypeLike] = field(default_factory=dict)


def _name(name: str) -> bytes:
    if "\0" in name:
        raise Error(f"{name!r}: a name cannot hold a null byte")
    return name.encode()


def _element(dtype: DTypeLike, name: str) -> int:
    text = dtype if isinstance(dtype, str) and dtype in c.ELEMENTS else np.dtype(dtype).name
    if text not in c.ELEMENTS:
        raise Error(f"{name}: has type {text}, expected one of {', '.join(c.ELEMENTS)}")
    return c.ELEMENTS.index(text) + 1


def _describe(name: str, array: NDArray[Any], strides: Sequence[int] | None) -> c.vb_tensor:
    if array.ndim > c.MAX_RANK:
        raise Error(f"{name}: has {array.ndim} axes; the limit is {c.MAX_RANK}")
    if strides is None:
        sizes = [max(size, 1) for size in array.shape]
        strides = [int(np.prod(sizes[axis + 1 :])) for axis in range(array.ndim)]
    if len(strides) != array.ndim or any(abs(stride) >= 2**63 for stride in strides):
        raise Error(f"{name}: strides {tuple(strides)} do not suit its shape, {array.shape}")
    return c.vb_tensor(_name(name), None, 0, array.ndim, array.shape, tuple(strides))


def _store(name: str, array: NDArray[Any], strides: Sequence[int] | None) -> c.vb_tensor:
    """With dense data, in which a broadcast axis has one entry."""
    tensor = _describe(name, array, strides)
    tensor.type = _element(array.dtype, name)
    cuts = [slice(None if stride else 1) for stride in tensor.strides[: array.ndim]]
    stored = np.require(array[(*cuts, ...)], array.dtype.newbyteorder("="), ["C", "A"])
    if stored.size < array.size:
        bits = f"u{array.itemsize}"
        if not (array.astype(stored.dtype, copy=False).view(bits) == stored.view(bits)).all():
            raise Error(f"{name}: has a stride of 0, but its values differ along that axis")
    tensor.data, tensor.owner = stored.ctypes.data, stored
    return tensor


def _own_strides(array: NDArray[Any]) -> list[int] | None:
    if array.flags.c_contiguous or any(stride % array.itemsize for stride in array.strides):
        return None
    return [stride // array.itemsize for stride in array.strides]


def _fill_case(struct: c.vb_operator_case, case: OperatorCase) -> list[object]:
    """Returns the objects that must outlive the struct."""
    inputs = {name: np.asarray(values) for name, values in case.inputs.items()}
    names = list({**case.inputs, **case.answers})
    if len(names) > c.MAX_OPERANDS or len(case.attributes) > c.MAX_ATTRIBUTES:
        raise Error(f"a case may have {c.MAX_OPERANDS} tensors and {c.MAX_ATTRIBUTES} attributes")
    for name in case.strides.keys() - names:
        raise Error(f"strides: {name!r} is not one of the case's tensors")
    for name in case.types.keys() - (case.answers.keys() - inputs.keys()):
        raise Error(f"types: {name!r} is not a plain output; an input has its array's type")
    owners: list[object] = []
    for place, name in enumerate(names):
        strides = case.strides.get(name)
        if name in inputs:
            tensor = _store(name, inputs[name], strides or _own_strides(inputs[name]))
        else:
            tensor = _describe(name, np.asarray(case.answers[name]), strides)
            tensor.type = _element(case.types[name], name) if name in case.types else 0
        if name in case.answers:
            struct.answers[place] = answer = _store(name, np.asarray(case.answers[name]), None)
            owners.append(answer)
        struct.call.tensors[place] = tensor
        owners.append(tensor)
    for place, (name, value) in enumerate(case.attributes.items()):
        struct.call.attributes[place] = c.vb_attribute(_name(name), float(value))
    struct.call.op = _name(case.op)
    return owners


def save_cases(path: bytes, cases: Sequence[OperatorCase]) -> None:
    structs, owners = (c.vb_operator_case * len(cases))(), []
    for number, case in enumerate(cases):
        try:
            owners.append(_fill_case(structs[number], case))
        except Error as error:
            raise Error(f"{path.decode(errors='replace')}: case {number}: {error}") from None
    c.call("vb_operator_cases_save", path, structs, len(cases))
