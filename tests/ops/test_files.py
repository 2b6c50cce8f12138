"""The GGUF reader, on sound files and damaged ones."""

import re
import struct

import gguf
import numpy as np
import operator_cases as cases
import pytest
from operator_runs import INFINIOP_TEST, addition, check, make_case
from support import real_data, run, vecbench


def text(string):
    return struct.pack("<Q", len(string)) + string.encode()


def header(keys, tensors):
    return b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)) + b"".join(keys + tensors)


def inspect(path, status=0):
    return vecbench("ops", "inspect", path, status=status)


def test_inspect_lists_what_the_gguf_package_finds():
    path = real_data("infiniop/matmul.gguf")
    reader, listing = gguf.GGUFReader(path), inspect(path).stdout
    assert f"data from byte {reader.data_offset}\n8 keys" in listing
    assert 'test.0.op_name: string = "matmul"' in listing
    assert "test.0.a.strides: i32[2] = [1, 5]" in listing
    for tensor in reader.tensors:
        shape, offset = tensor.shape[::-1].tolist(), tensor.data_offset - reader.data_offset
        line = (
            f"{tensor.name}: {tensor.tensor_type.name} {shape}, offset {offset}, {tensor.n_bytes}"
        )
        assert line in listing


@pytest.mark.parametrize("alignment, end, start", [(16, 200, 208), (64, 200, 256), (64, 192, 192)])
def test_data_starts_at_the_next_multiple_of_the_alignment(tmp_path, alignment, end, start):
    def table(filler):
        keys = [text("general.alignment") + struct.pack("<II", 4, alignment)]
        keys.append(text("filler") + struct.pack("<I", 8) + text(filler))
        return header(keys, [text("t") + struct.pack("<IQIQ", 1, 2, 0, 0)])

    (tmp_path / "a.gguf").write_bytes(table("x" * (end - len(table("")))).ljust(start + 8, b"\0"))
    assert f"alignment {alignment}, data from byte {start}\n" in inspect(tmp_path / "a.gguf").stdout


@pytest.mark.parametrize("alignment", [8, 16, 64, 4096])
def test_values_are_read_at_any_alignment(tmp_path, alignment):
    for count in (1, 2, 3):  # which moves the end of the table
        path = cases.write(tmp_path / "a.gguf", [addition()] * count, alignment=alignment)
        assert [record["operator"]["max_error"] for record in check(path)] == [0] * count


def change(case, name, value):
    place = case.tensors if name in case.tensors else case.keys
    if name == "op":
        case.op = value
    elif value is None:
        del place[name]
    else:
        place[name] = value
    return case


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("op", "conv", "op_name: unknown operator 'conv'"),
        ("b", None, "b: the tensor is missing"),
        ("ans", None, "ans: the tensor is missing"),
        ("b", np.ones((3, 5), "f4"), "b: has shape [3, 5], but the other tensors call for [3, 4]"),
        ("b", np.ones((3, 4), "f2"), "b: has type F16, but add needs F32 here"),
        ("ans", np.ones(12), "c: has shape [3, 4], but its answer has [12]"),
        ("c.shape", [2**62, 4], "c: shape [4611686018427387904, 4] overflows"),
        ("c.shape", [-3, 4], "c: shape [-3, 4] has a negative size"),
        ("c.strides", [1], "c.strides: must be an array of 2 integers"),
        ("c.strides", [1, 0], "c: an output cannot have a stride of 0"),
        ("a.strides", [1, -(2**63)], "a: strides [-9223372036854775808, 1] overflow"),
        ("a.strides", [1, 2], "a: strides [2, 1] put two elements in one place"),
        ("a.strides", [1, 0], "a: is stored as [3, 4], but its shape and strides call for [1, 4]"),
    ],
)
def test_a_bad_case_is_named_and_the_others_run(tmp_path, name, value, message):
    listed = [addition(), change(addition(), name, value), addition()]
    records = check(cases.write(tmp_path / "a.gguf", listed), status=1)
    assert [record["status"] for record in records] == ["ok", "failed", "ok"]
    assert f"a.gguf: test.1.{message}" in records[1]["reason"]


def test_bad_attributes_and_positions(tmp_path):
    square, table = np.eye(2, dtype="f4"), np.ones((2, 1), "f4")
    gemm = make_case("gemm", "c", dict.fromkeys("abc", square), alpha=1.0, beta=1.0)
    inputs = {"x": square[:, None], "pos_ids": np.arange(2), "sin_table": table, "cos_table": table}
    rope = change(make_case("rope", "y", inputs, algo=0), "pos_ids", np.array([0, 2]))
    records = check(cases.write(tmp_path / "a.gguf", [change(gemm, "beta", None), rope]), status=1)
    assert "test.0.beta: the attribute is missing" in records[0]["reason"]
    assert "test.1.pos_ids: holds 2, but the tables have 2 rows" in records[1]["reason"]


@pytest.mark.parametrize("count", [0, 1, 3, 2**62])
def test_a_wrong_test_count(tmp_path, count):
    path = cases.write(tmp_path / "a.gguf", [addition()] * 2, count)
    fault, *records = check(path, status=1)
    assert f"test_count: is {count}, but the file holds 2 cases" in fault["reason"]
    assert [record["status"] for record in records] == ["ok", "ok"]
    assert "INVALID TEST" in run(INFINIOP_TEST, path, status=1).stdout


def test_a_file_cut_anywhere(tmp_path):
    whole = cases.write(tmp_path / "whole", [addition()] * 2).read_bytes()
    paths = [tmp_path / f"{size}.gguf" for size in range(0, len(whole), 3)]
    for path in paths:
        path.write_bytes(whole[: int(path.stem)])
    records = check(*paths, status=1)
    faults = {one["operator"]["file"]: one["reason"] for one in records if one["status"] != "ok"}
    assert list(faults) == [str(path) for path in paths]
    assert all("past the end of the file" in reason for reason in list(faults.values())[2:])
    assert [one["status"] for one in records[-2:]] == ["ok", "failed"]
    assert re.search(r"test\.1\.\w+: \d+ bytes at offset", records[-1]["reason"])


def nested(depth):
    return text("k") + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * depth + bytes(12)


def tensor(*fields):
    """Its rank, two sizes, type and offset."""
    return header([], [text("t") + struct.pack("<IQQIQ", *fields)]) + bytes(99)


DAMAGED = {
    "not a GGUF file": b"\x93NUMPY" + bytes(50),
    "version 2 is not supported": b"GGUF" + struct.pack("<IQQ", 2, 0, 0),
    "counts 1152921504606846976 keys": b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60),
    "counts 1152921504606846976 tensors": b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0),
    "key 1 of 1: runs past the end": header([struct.pack("<Q", 2**64 - 1) + bytes(9)], []),
    "key k: unknown value type 13": header([text("k") + struct.pack("<IQ", 13, 0)], []),
    "key k: an array of": header([text("k") + struct.pack("<IIQ", 9, 10, 2**61)], []),
    "key k: arrays nest more than 8 deep": header([nested(10000)], []),
    "key k: appears twice": header([nested(1)] * 2, []),
    "general.alignment: must be": header([text("general.alignment") + b"\4" + bytes(7)], []),
    "tensor t: has rank 99": tensor(99, 1, 1, 0, 0),
    "tensor t: its shape overflows": tensor(2, 2**32, 2**32, 0, 0),
    "tensor t: its offset, 4, is not a multiple": tensor(2, 1, 1, 0, 4),
    "tensor t: 4 bytes at offset 18446744073709551584": tensor(2, 1, 1, 0, 2**64 - 32),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_header(tmp_path, message):
    (tmp_path / "a.gguf").write_bytes(DAMAGED[message])
    told = inspect(tmp_path / "a.gguf", status=1).stderr
    assert "a.gguf: " in told and message in told


def test_a_missing_or_empty_file_fails_and_the_next_runs(tmp_path):
    empty, good = cases.write(tmp_path / "a", []), cases.write(tmp_path / "b", [addition()])
    records = check(tmp_path / "absent", tmp_path, empty, good, status=1)
    for record, cause in zip(records, ["No such file", "not a regular", "no cases"], strict=False):
        assert cause in record["reason"]
    assert records[3]["status"] == "ok"
    assert "No such file" in run(INFINIOP_TEST, tmp_path / "absent", status=255).stderr
