"""Models whose every output a test can work out, and the runs that use them."""

import functools
import json
import re
from pathlib import Path

import numpy as np
from fake_endpoint import completion, fake_endpoint, vector_of
from support import vecbench

SAMPLES = Path(__file__).parent / "samples"
DIM = 24


@functools.cache
def word_vector(word):
    return np.round(vector_of(word, DIM) * 8)


@functools.cache
def embed(text):
    """Texts that share words lie close. Whole numbers keep the JSON short."""
    return sum(map(word_vector, ["", *re.findall(r"\w+", text.lower())]))


def question_in(prompt):
    return re.search(r"^Question: (.*)", prompt, re.M)[1]


def endpoint(reader=None, judge=None):
    """Each role turns a prompt into a text, a whole reply or a Fault."""

    def answer(body):
        if "input" in body:
            rows = [embed(text).tolist() for text in body["input"]]
            return {"data": [{"index": i, "embedding": row} for i, row in enumerate(rows)]}
        reply = {"reader": reader, "judge": judge}[body["model"]](body["messages"][-1]["content"])
        return completion(reply) if isinstance(reply, str) else reply

    return fake_endpoint(answer)


def flags(server, *roles):
    chosen = [f"--{role}={role}" for role in ("embedder", *roles)]
    return ["--endpoint", server.url, "--embedder-batch=1000", "--retries=0", *chosen]


def memory(dataset, folder, *arguments, status=0):
    """The records of one run, whose cache lies in its folder."""
    fixed = "-o", folder, "--json", "--cache", folder / "cache"
    result = vecbench("memory", dataset, *fixed, *arguments, status=status)
    return [json.loads(line) for line in result.stdout.splitlines()]


def refusal(dataset, folder, *arguments, status=1):
    result = vecbench("memory", dataset, "-o", folder, *arguments, status=status)
    assert not (folder / "results.jsonl").exists()
    return result.stderr


def lines(folder, record, kind="predictions"):
    return [json.loads(line) for line in (folder / record["files"][kind]).read_bytes().splitlines()]


def save_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path
