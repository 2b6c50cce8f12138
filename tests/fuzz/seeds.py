"""usage: python -m fuzz.seeds FOLDER. Writes each fuzz target's first inputs to FOLDER/TARGET."""

import gzip
import hashlib
import io
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from data.test_text import GOOD
from layers.servers import DELETE, FIELDS, SEARCH, UPSERT, query
from models.test_agent import pet_row, row_of
from models.test_tau2 import save as save_tau2
from models.test_tau2 import simulation
from report.made_up import whole_study
from support import ROOT, vecbench
from vectors import BINS, IDX, VECS, encode

HERE = Path(__file__).parent
STORED = ROOT / "tests/stored"


def vectors():
    rows = np.arange(12).reshape(4, 3)
    files = [(suffix, encode(rows, suffix)) for suffix in (*VECS, *BINS)]
    files += [
        (".idx", encode(rows.astype(dtype).reshape(2, 2, 3), ".idx")) for dtype in IDX.values()
    ]
    files += [(".npy", encode(rows.astype(dtype), ".npy")) for dtype in ("f2", ">f4", "f8", "i8")]
    files += [(".npy", encode(array, ".npy")) for array in (rows.T, rows[0].astype("u1"))]
    files += [(".bin", encode(rows, ".bin") + rows.astype("<f4").tobytes())]
    for suffix, data in files:
        yield f"{suffix}\n".encode() + data
        yield f"{suffix}.gz\n".encode() + gzip.compress(data, 0, mtime=0)
    yield from text_vectors()
    yield from containers({"train": rows.astype("f4"), "neighbors": rows})


def text_vectors():
    for name, text in GOOD.items():
        if isinstance(text, str):
            start = "".join(text.splitlines(keepends=True)[:6]).replace("40 6\n", "5 6\n")
            yield f"{Path(name).suffix}\n{start}"
    yield ".csv:columns=2-3,5:header=no:decimal=comma:dtype=float64\na;1,5;2;x;3\nb;4;5e1;y;-6"
    yield b".csv.gz\n" + gzip.compress(b"1,2\n3,4\n", 0, mtime=0)


def containers(arrays):
    for pack in (np.savez, np.savez_compressed):
        pack(stream := io.BytesIO(), **arrays)
        yield from (suffix + stream.getvalue() for suffix in (b".npz\n", b".npz:neighbors\n"))
    for suffix in (b".safetensors\n", b".safetensors:neighbors\n"):
        yield suffix + safetensors.numpy.save(arrays, {"by": "hand"})


def catalogue():
    yield from re.split(r"(?m)^(?=- )", (ROOT / "src/data/catalogue.yaml").read_text())


def memory_sets():
    yield from (p.read_bytes() for p in (ROOT / "tests/memory/samples").iterdir() if p.is_file())
    turn = {"speaker": "A", "text": "é \U0001f600\n", "dia_id": "D1:1", "blip_caption": "c"}
    qa = {"question": "q", "answer": 7, "adversarial_answer": "x", "evidence": ["D:1:01; D2:1"]}
    talk = {"session_1": [turn], "session_1_date_time": "noon", "session_2_date_time": "one"}
    questions = [{**qa, "category": category} for category in (2, 5)]
    yield json.dumps([{"sample_id": "s", "conversation": talk, "qa": questions}])
    turns = [{"role": role, "content": "t", "has_answer": True} for role in ("user", "assistant")]
    item = {"question_id": "1", "question_type": "t", "question": "q", "answer": "a"}
    item |= {"haystack_session_ids": ["answer_1"], "haystack_dates": ["d"]}
    yield json.dumps([{**item, "haystack_sessions": [turns]}], indent=1)
    choice = {"question": "q", "ground_truth": "A", "choices": {"A": "a", "B": ["b"]}}
    steps = [[{"user": "u", "agent": "a", "place": "p", "time": "t"}], "text"]
    trajectory = {"message_list": steps, "QA": {**choice, "target_step_id": [[0, 0], 1]}}
    yield json.dumps({"simple": {"roles": [trajectory]}})
    question = {"id": "q", "domain": "web", "question": "q", "answer": "a", "image": "i"}
    trajectory = {"id": "t", "goal": "g", "states": [{"url": "u", "accessibility_tree": "p"}]}
    yield "\f".join(map(json.dumps, [{"q": ["t"]}, question, trajectory]))
    memory = {"id": 1, "text": "t", "session": "s", "haystack": "h", "date": "d"}
    question = {"question": "q", "evidence": [1], "haystack": "h", "unanswerable": False}
    plain = f"{json.dumps(memory)}\n{json.dumps(question)}\n"
    yield from (plain, plain.encode("utf-16"))


def agent_tasks():
    judged = {"question_types": ["multi-session"], "question_ids": ["1_abs"]}
    yield json.dumps(pet_row())
    yield json.dumps([row_of("longmemeval_s*", "É. 😀😀 b\nc", ["q"], [["a", "b"]], **judged)])
    with tempfile.TemporaryDirectory() as folder:
        runs = [simulation("a", 1), simulation("a", 0), simulation("b", None, ending="max_steps")]
        yield json.dumps(json.loads(save_tau2(Path(folder) / "a.json", runs, 2).read_text()))


def gguf():
    with tempfile.TemporaryDirectory() as folder:
        vecbench("ops", "generate", "all", "--cases", HERE / "operator_cases.yaml", "-o", folder)
        yield from (path.read_bytes() for path in Path(folder).iterdir())


def operator_cases():
    yield from (HERE / "operator_cases.yaml").read_text().splitlines()
    yield "- {op: add, shape: [2x3, 4], type: [F32, F16], range: {a: -1..1}}"


def case_strings():
    yield "10\n50,99,99.9\nnprobe=32/1x4;nprobe=64,ht=1/5x1x2:0,-1"
    yield "1@100\n0, 100\n/10X1; efSearch=16 / 2x3x1:-1"


def filters():
    table = (
        'Title\r\n\r\ncolor;age;day;path\r\nred;30;2024-01-31;/a/b\r\n"sky ""b""";1e3;'
        "2024-02-01T10:00+01:00;/a\r\nNone;;2023-12-31 23:59:59;/c\r\né;-4.5;N/A;/\r\n"
    )
    for text in [
        "color = red and (age < 30 or not day >= 2024-01-01)",
        "color not in ('sky blue', é, RED) or age between 20 and 80.5",
        'path under /a and "color" is not null and age != 18446744073709551615',
        "day not between 2024-01-01T00:00Z and 2024-02-01 OR path not under '/a/'",
    ]:
        yield f"{text}\n\n{table}"
    yield "a <= 2 or b <> x\na, b\n1,x\n2,y\n,\n4,z"
    yield from ("none", "uniform:50%", "skewed:0.5:7")
    header, tags = np.array([4, 3, 5, 0, 2, 2, 3, 5], "<i8"), np.array([0, 1, 1, 2, 0], "<i4")
    yield b"tags:a,b\n\n" + header.tobytes() + tags.tobytes() + bytes(20)


def experiments():
    for path in (ROOT / "experiments").glob("*.yaml"):
        yield "\n" + path.read_text()
    small = (
        "variables: {n: [8, 16]}\n"
        "metric: l2\ncpus: [0]\ndatasets:\n  - &data {generate: gaussian, rows: 1K, dim: 8}\n"
        "engines:\n  - &one\n    engine: graph\n    set: {graph_degree: '${n}'}\n"
        "    search: {itopk_size: 32..64 by 32}\n"
        "  - {<<: *one, recall: 0.9, tune: itopk_size=1..9}\n"
    )
    for change in ("", "k=[1, 5]", "n=4", "itopk_size=8..16 by 8", "filter=uniform:1%"):
        yield f"{change}\n{small}"
    yield (
        "time=2ms\nname: |\n  x\ndatasets: a.hdf5\nengines: [null, {engine: flat, label: y, "
        "layer: service, change: 1%, write-rate: 5, restart: yes, numa: interleave}]\n"
    )


def records():
    study = [json.dumps({k: v for k, v in r.items() if k != "rounds"}) for r in whole_study()]
    for first in range(0, len(study), 6):
        yield "\n".join(study[first : first + 12])
    for path in STORED.glob("*.jsonl"):
        lines = path.read_text().splitlines(keepends=True)
        yield from ("".join(lines[first : first + 4]) for first in range(0, len(lines), 3))


def graph_index():
    for path in STORED.glob("graph-*.index"):
        yield path.read_bytes()[:-8] + bytes(8)  # the target takes every checksum to be zero


def checkpoint():
    for path in STORED.glob("checkpoint-*"):
        data, at = bytearray(path.read_bytes()), 40
        data[16:32] = bytes(16)  # here too: the job's hash, and then each parcel's
        while at < len(data):
            data[at + 8 : at + 16] = bytes(8)
            at += 16 + int.from_bytes(data[at : at + 8], "little")
        yield data


def requests():
    named = {"collection_name": "c"}
    record = {"v": [1, 2.5, -3e-2, 0], "age": 3, "weight": 0.5, "new": True, "uri": "/a/b"}
    conditions = [
        {"op": "must", "field": "uri", "conds": ["/a"], "para": "-d=1"},
        {"op": "must_not", "field": "new", "conds": [False]},
        {"op": "range", "field": "age", "gte": 1, "lt": 9},
        {"op": "range_out", "field": "weight", "gt": 0.7, "lte": 1},
        {"op": "prefix", "field": "name", "prefix": "a"},
        {"op": "contains", "field": "uri", "substring": "b"},
    ]
    numbered = [{**FIELDS[0], "FieldType": "int64"}, *FIELDS[1:]]
    for metric, fields, keys in [("l2", FIELDS, "abé"), ("cosine", numbered, [1, -2, 3])]:
        index = {"IndexName": "i", "VectorIndex": {"Distance": metric}, "ScalarIndex": ["age"]}
        start = [
            ("/CreateVikingdbCollection", {"CollectionName": "c", "Fields": fields}),
            (UPSERT, {**named, "fields": [{**record, "name": key} for key in keys]}),
            ("/CreateVikingdbIndex", {"CollectionName": "c", **index}),
        ]
        for more in [
            *([(SEARCH, query(filter={"op": op, "conds": conditions}))] for op in ("and", "or")),
            [(DELETE, {**named, "ids": [keys[0]]}), (SEARCH, query(limit=2, offset=1))],
            [start[1], (SEARCH, query(output_fields=["v", "age"], project="default"))],
            [("/vecbench/tune", {**named, "search": {"itopk_size": 8}})],
            [("/DeleteVikingdbCollection", {"CollectionName": "c"})],
        ]:
            yield "\n".join(f"{path} {json.dumps(body)}" for path, body in start + more)
    yield "/health\n/vecbench/engine\n/ListVikingdbCollection\n/GetVikingdbCollection"
    yield '/ {"code":0,"data":{"data":[{"id":7,"score":1}]},"time_cost(second)":1e-3}'
    usage = '"usage":{"prompt_tokens":3,"completion_tokens":1}'
    vectors = '{"index":1,"embedding":[1,2]},{"index":0,"embedding":"AACAPwAAAEA="}'
    yield f'/ {{"data":[{vectors}],{usage}}}'
    yield f'/ {{"choices":[{{"message":{{"content":"a"}},"finish_reason":"stop"}}],{usage}}}'


def main(folder):
    for source in HERE.glob("*.c"):
        (folder / source.stem).mkdir(parents=True, exist_ok=True)
        for seed in globals()[source.stem]():
            data = seed.encode() if isinstance(seed, str) else seed
            (folder / source.stem / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
