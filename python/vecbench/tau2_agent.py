"""Runs TAU-2 with an agent that recalls solved conversations from `vecbench serve`.

It needs only TAU-2's own environment and the vecbench program. See docs/agent.md.
"""

import argparse
import array
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path
from typing import Any

PREAMBLE = (
    "These are earlier conversations, with other customers, that you solved. Follow their steps "
    "where they fit, but never reuse their names, ids or amounts."
)
REQUEST_SECONDS = 300
UPSERT_RECORDS = 100


def lesson_of(messages: list[dict[str, Any]]) -> str:
    """What the customer said and the agent did. Tool results are long, and another customer's."""
    lines = []
    for message in messages:
        if message["role"] in ("user", "assistant"):
            calls = message.get("tool_calls") or []
            deeds = [f"{call['name']}({json.dumps(call['arguments'])})" for call in calls]
            lines += [f"{message['role']}: {x}" for x in (message.get("content"), *deeds) if x]
    return "\n".join(lines)


def experiences(path: Path) -> dict[str, tuple[str, str]]:
    """Task id -> the opening request and the lesson of its first solved run."""
    results = json.loads((path / "results.json" if path.is_dir() else path).read_bytes())
    solved: dict[str, tuple[str, str]] = {}
    for run in results["simulations"]:
        reward = (run.get("reward_info") or {}).get("reward") or 0
        messages = run.get("messages") or []
        said = [m["content"] for m in messages if m["role"] == "user" and m.get("content")]
        if abs(reward - 1) <= 1e-6 and said:
            solved.setdefault(str(run["task_id"]), (said[0], lesson_of(messages)))
    return solved


class Memory:
    """A collection of its own on the server. TAU-2 calls `recall` from several threads."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.collection = f"tau2-{uuid.uuid4().hex}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        served = self.call("/vecbench/engine")
        self.facts = {
            "label": options.label or served["engine"],
            "engine": served["engine"],
            "params": served["params"],
            "embedder": options.embedder or "lexical",
            "k": options.k,
        }

    def call(self, route: str, **body: Any) -> Any:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self.options.server.rstrip("/") + route, data)
        request.add_header("Content-Type", "application/json")
        if token := os.environ.get("VECBENCH_TOKEN", "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with self.opener.open(request, timeout=REQUEST_SECONDS) as response:
            reply = json.load(response)
        if reply["code"]:
            raise OSError(f"{route}: {reply['message']}")
        return reply.get("data")

    def embed(self, texts: list[str]) -> list[list[float]]:
        given = {"endpoint": self.options.endpoint, "embedder": self.options.embedder}
        flags = [f"--{name}={value}" for name, value in given.items() if value]
        with tempfile.TemporaryDirectory() as folder:
            source, vectors = Path(folder, "texts.txt"), Path(folder, "vectors.fbin")
            lines = (" ".join(text.replace("\0", " ").split()) or "." for text in texts)
            source.write_text("\n".join(lines), "utf-8", "replace")
            command = [self.options.vecbench, "data", "embed", source, vectors, *flags]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise OSError(done.stderr.strip())
            values = array.array("f", vectors.read_bytes()[8:]).tolist()  # after rows and dim
        dim = len(values) // len(texts)
        return [values[at : at + dim] for at in range(0, len(values), dim)]

    def store(self, solved: dict[str, tuple[str, str]]) -> None:
        vectors = self.embed([request for request, _ in solved.values()])
        fields = [
            {"FieldName": "number", "FieldType": "int64", "IsPrimaryKey": True},
            {"FieldName": "task", "FieldType": "string"},
            {"FieldName": "lesson", "FieldType": "string"},
            {"FieldName": "vector", "FieldType": "vector", "Dim": len(vectors[0])},
        ]
        name, cosine = self.collection, {"Distance": "cosine"}
        self.call("/CreateVikingdbCollection", CollectionName=name, Fields=fields)
        self.call("/CreateVikingdbIndex", CollectionName=name, IndexName="i", VectorIndex=cosine)
        records = [
            {"number": number, "task": task, "lesson": lesson, "vector": vectors[number]}
            for number, (task, (_, lesson)) in enumerate(solved.items())
        ]
        for first in range(0, len(records), UPSERT_RECORDS):
            batch = records[first : first + UPSERT_RECORDS]
            self.call("/api/vikingdb/data/upsert", collection_name=name, fields=batch)
        self.search(vectors[0], 1)  # builds the index, which no task should be timed for
        self.facts["memories"] = len(records)

    def search(self, vector: list[float], limit: int) -> list[dict[str, Any]]:
        found = self.call(
            "/api/vikingdb/data/search/vector",
            collection_name=self.collection,
            index_name="i",
            dense_vector=vector,
            limit=limit,
            output_fields=["task", "lesson"],
        )
        return [hit["fields"] for hit in found["data"]]

    def recall(self, request: str, task: str) -> tuple[list[str], dict[str, Any]]:
        """The lessons, and a note for the results. A task's own solution would give it away."""
        vector = self.embed([request])[0]
        start = time.perf_counter()
        hits = self.search(vector, self.options.k + 1)
        microseconds = (time.perf_counter() - start) * 1e6
        hits = [hit for hit in hits if hit["task"] != task][: self.options.k]
        note = {**self.facts, "retrieval_us": microseconds, "tasks": [hit["task"] for hit in hits]}
        return [hit["lesson"] for hit in hits], note

    def forget(self) -> None:
        self.call("/DeleteVikingdbCollection", CollectionName=self.collection)


def run_tau2(memory: Memory, arguments: list[str]) -> None:
    from tau2 import cli
    from tau2.agent.llm_agent import LLMAgent
    from tau2.data_model.message import UserMessage
    from tau2.registry import registry

    class MemoryAgent(LLMAgent):  # type: ignore[misc]
        task_id = ""
        has_recalled = False

        def generate_next_message(self, message: Any, state: Any) -> tuple[Any, Any]:
            if self.has_recalled or not (isinstance(message, UserMessage) and message.content):
                return super().generate_next_message(message, state)  # type: ignore[no-any-return]
            lessons, note = memory.recall(message.content, self.task_id)
            self.has_recalled = True
            recalled = "\n\n".join([PREAMBLE, *lessons])
            state.system_messages[-1].content += f"\n<memory>\n{recalled}\n</memory>"
            reply, state = super().generate_next_message(message, state)
            reply.raw_data = {**(reply.raw_data or {}), "vecbench": note}  # TAU-2 saves this
            return reply, state

    def create(tools: Any, domain_policy: str, **given: Any) -> MemoryAgent:
        agent = MemoryAgent(tools, domain_policy, llm=given["llm"], llm_args=given.get("llm_args"))
        agent.task_id = str(given["task"].id)
        return agent

    name = "vecbench-" + re.sub(r"[^\w.=-]", "-", memory.facts["label"])  # goes into file names
    registry.register_agent_factory(create, name)
    sys.argv = ["tau2", "run", *arguments, "--agent", name]
    cli.main()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--experience", type=Path, required=True, help="TAU-2's results on the training tasks")
    add("--server", required=True, metavar="URL", help="of `vecbench serve`")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible base for the embedder")
    add("--embedder", metavar="MODEL", help="default: the built-in lexical embedder")
    add("-k", type=int, default=4, help="conversations to recall (default: 4)")
    add("--label", help="on the scoreboard (default: the engine's name)")
    add("--vecbench", default="vecbench", metavar="PROGRAM", help="if it is not on the PATH")
    add("arguments", nargs="*", help="after --, the arguments of `tau2 run`")
    options = parser.parse_args()
    if options.k < 1:
        parser.error("-k must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    try:
        solved = experiences(options.experience)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as fault:
        sys.exit(f"{options.experience}: cannot be read as TAU-2's results: {fault!r}")
    if not solved:
        sys.exit(f"{options.experience}: holds no solved conversation")
    try:
        memory = Memory(options)
        memory.store(solved)
    except (OSError, ValueError) as fault:
        sys.exit(f"cannot store the memories: {fault}")
    try:
        run_tau2(memory, options.arguments)
    finally:
        memory.forget()


if __name__ == "__main__":
    main()
