"""`vecbench agent` on tasks in MemoryAgentBench's form, made up for want of a real file."""

import json
import random
import re

import jsonschema
import pytest
from fake_endpoint import Fault, completion, embeddings, fake_endpoint
from support import BUILD, ROOT, vecbench

SCHEMA = json.loads((ROOT / "docs/records.schema.json").read_text())
PETS = {"Mira": "parrot", "Tobias": "ferret", "Ingrid": "tortoise", "Yusuf": "hamster"}


def row_of(source, context, questions, answers, **metadata):
    metadata = {"source": source, **metadata}
    return {"context": context, "questions": questions, "answers": answers, "metadata": metadata}


def pet_row(pets=PETS, source="factconsolidation_sh_6k"):
    context = "\n".join(
        f"{i}. The pet of {who} is a {pet}." for i, (who, pet) in enumerate(pets.items())
    )
    questions = [f"What is the pet of {who}?" for who in pets]
    ids = [f"{source}_no{i}" for i in range(len(pets))]
    return row_of(source, context, questions, [[pet] for pet in pets.values()], qa_pair_ids=ids)


def prompt_of(body):
    return body["messages"][-1]["content"]


def honest(body):
    """Repeats its first memory. Without one, it guesses."""
    if "input" in body:
        return embeddings(body["input"])
    memory = re.match("Memory 1:\n(.*)", prompt_of(body))
    return completion(memory[1] if memory else "A parrot.", tokens=(100 if memory else 10, 3))


def records_in(folder):
    records = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    return {record["label"]: record for record in records if record["record"] == "agent"}


@pytest.fixture
def agent(tmp_path):
    """Gives the records by label, with `told`, `requests` and `answers` on itself."""

    def agent(rows, *flags, answer=honest, status=0):
        path = rows if not isinstance(rows, list) else tmp_path / "tasks.jsonl"
        if isinstance(rows, list):
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        with fake_endpoint(answer) as server:
            fixed = "-o", tmp_path / "out", "--cache", tmp_path / "cache", "--reader=r"
            flags = *fixed, "--endpoint", server.url, *flags
            result = vecbench(
                "agent", path, *flags, status=status, env={"OPENAI_API_KEY": "sk-main"}
            )
        agent.told, agent.requests = result.stdout + result.stderr, server.requests
        return records_in(tmp_path / "out") if (tmp_path / "out/results.jsonl").exists() else None

    def answers(record, source):
        return json.loads((tmp_path / "out/answers" / record["answers"][source]).read_text())

    agent.answers = answers
    return agent


SMALL = "--chunk-tokens=10", "-k", 1


def test_no_memory_beside_two_engines(agent, tmp_path):
    other = dict(zip(PETS, ["gecko", "pony", "goat", "carp"], strict=True))
    rows = [pet_row(), pet_row(other, "ruler_qa1_197K")]
    flags = *SMALL, "--engine=flat", "--engine=graph itopk_size=16 layer=collection"
    flags += "--reader-price=2", "--reader-output-price=10"
    records = agent(rows, *flags)
    assert list(records) == ["no memory", "flat", "graph itopk_size=16 layer=collection"]
    none, *engines = records.values()
    assert none["summary"]["success"] == 1 / 8 and none["summary"]["retrieval_us"] is None
    assert none["by_type"]["factconsolidation_sh_6k"] == {"tasks": 4, "success": 1 / 4}
    assert none["summary"]["cost"] == pytest.approx(8 * (10 * 2 + 3 * 10) / 1e6)
    # Wilson's interval for 1 of 8, as statsmodels gives it.
    interval = none["summary"]["success_low"], none["summary"]["success_high"]
    assert interval == pytest.approx((0.02242, 0.47089), abs=1e-5)
    for record in engines:
        summary, against = record["summary"], record["against_no_memory"]
        assert (summary["success"], summary["prompt_tokens"], summary["completion_tokens"]) == (
            1,
            800,
            24,
        )
        assert (against["difference"], against["pairs"]) == (7 / 8, 8) and against["low"] > 0
        assert summary["retrieval_us"]["p50"] > 0 and summary["seconds"] > 0
        assert record["setup"]["embedder"] == "lexical"
    for line in (tmp_path / "out/results.jsonl").read_text().splitlines():
        jsonschema.validate(json.loads(line), SCHEMA)
    assert agent.told.count("Against no memory") == agent.told.count("Tokens in") == 1
    assert "lexical" in agent.told and "1.0000" in agent.told
    assert "graph itopk_size=16" in (tmp_path / "out/report.html").read_text()
    assert len(agent.requests) == 16  # the second engine found the same, so it asked the same

    saved = agent.answers(none, "factconsolidation_sh_6k")
    assert saved["averaged_metrics"] == {"substring_exact_match": 25}
    first = saved["data"][0]
    assert (first["output"], first["answer"], first["input_len"]) == ("A parrot.", ["parrot"], 10)
    assert first["qa_pair_id"] == "factconsolidation_sh_6k_no0"

    again = agent(rows, *flags)
    assert not agent.requests and again["no memory"]["summary"] == none["summary"]


def test_each_source_is_scored_by_its_own_rule(agent):
    cases = {
        "ruler_qa2_421K": [
            ("Hm.\nIt is U.S. Steel!", ["x", "the US steel"], 1),
            ("US", ["US steel"], 0),
        ],
        "eventqa_full": [
            ("Hm.\nShe left.", ["she left"], 0),
            ("Hm.\nANSWER: So she left.", ["she left"], 1),
        ],
        "icl_nlu": [
            ("label: 43", ["43"], 0),
            ("Answer: answer: 43.\nSure.", [43], 1),
            ("431", "43", 0),
        ],
        "detective_qa": [("B. The\ncook", [["b cook"]], 1), ("B. The cook did it", ["b cook"], 0)],
    }
    rows = [
        row_of(source, "Text.", [json.dumps(c[0]) for c in items], [c[1] for c in items])
        for source, items in cases.items()
    ]
    record = agent(
        rows, answer=lambda body: completion(json.loads(prompt_of(body).split("Question: ")[1]))
    )["flat"]
    for source, items in cases.items():
        (scores,) = agent.answers(record, source)["metrics"].values()
        assert scores == [c[2] for c in items], source


def test_a_failed_or_cut_off_reply_is_counted_and_not_scored(agent):
    faults = {
        "Tobias": completion("It is a ferret, and", "length"),
        "Ingrid": Fault(400, "too long"),
        "Yusuf": completion(None),
    }

    def answer(body):
        who = prompt_of(body).split()[-1][:-1]
        return faults.get(who) or honest(body)

    record = agent([pet_row()], *SMALL, answer=answer)["flat"]
    summary = record["summary"]
    assert (summary["tasks"], summary["scored"], summary["failures"], summary["success"]) == (
        4,
        1,
        3,
        1,
    )
    assert record["failed_replies"]["cut_off"] == 1 and record["against_no_memory"]["pairs"] == 1
    assert "3 of 4" in agent.told and "cut off" in agent.told
    failed = agent.answers(record, "factconsolidation_sh_6k")["failed"]
    assert "HTTP 400: too long" in failed[1]["failure"]
    assert agent([pet_row()], *SMALL)["flat"]["summary"]["scored"] == 3
    assert len(agent.requests) == 4  # only what failed is asked again


def test_a_row_without_a_score_fails_the_run(agent):
    record = agent([pet_row()], answer=lambda _: completion("", "length"), status=1)["flat"]
    assert record["status"] == "failed" and record["summary"]["success"] is None


def test_a_useless_endpoint_ends_the_run_early(agent):
    rows = [pet_row({f"P{i}": "cat" for i in range(100)})]
    agent(rows, "--connections=1", answer=lambda _: Fault(401, "sk-main is wrong"), status=1)
    assert len(agent.requests) == 1 and "HTTP 401: *** is wrong" in agent.told
    agent(rows, "--connections=1", "--retries=0", answer=lambda _: Fault(500), status=1)
    assert len(agent.requests) == 20 and "20 requests in a row" in agent.told


def test_other_endpoints_get_only_their_own_keys(agent, monkeypatch):
    monkeypatch.setenv("VECBENCH_JUDGE_KEY", "sk-judge")
    monkeypatch.delenv("VECBENCH_EMBEDDER_KEY", raising=False)
    row = pet_row(source="longmemeval_s*")
    row["metadata"]["question_ids"] = ["a", "b_abs", "c", "d"]
    verdicts = {"Mira": "Yes.", "Tobias": "no", "Ingrid": "Perhaps", "Yusuf": "yes"}

    def judge(body):
        return completion(verdicts[re.search(r"Question: .* (\w+)\?", prompt_of(body))[1]])

    with fake_endpoint(judge) as judging, fake_endpoint() as embedding:
        flags = "--judge=j", "--judge-endpoint", judging.url, "--embedder=e", "--embedder-price=1e6"
        flags += "--embedder-endpoint", embedding.url, "--reader-price=1", "--reader-output-price=1"
        record = agent([row], *flags)["flat"]
    keys = [
        {request.key for request in seen}
        for seen in (agent.requests, judging.requests, embedding.requests)
    ]
    assert keys == [{"Bearer sk-main"}, {"Bearer sk-judge"}, {None}]
    assert (record["summary"]["success"], record["summary"]["failures"]) == (
        pytest.approx(2 / 3),
        1,
    )
    assert record["summary"]["cost"] == pytest.approx(4 * 8 + 4 * 6 + 4 * 103e-6, abs=1e-9)
    assert "model-judged" in agent.told
    for request in judging.requests:
        assert ("cannot be answered" in prompt_of(request.body)) == (
            "of Tobias?" in prompt_of(request.body)
        )


def test_sources_and_questions_are_chosen_or_counted_as_skipped(agent):
    rows = [
        pet_row(source=name) for name in ("recsys_redial_full", "longmemeval_s*", "mine", "mine2")
    ]
    record = agent(rows, "--questions=4")["flat"]
    assert record["dataset"]["skipped"] == {"recsys_redial_full": 4, "longmemeval_s*": 4}
    assert "--judge" in agent.told and "recsys_redial_full" in agent.told
    assert [row["query_id"] for row in agent.answers(record, "mine2")["data"]] == [0, 2]
    assert list(agent(rows, "--source=*2")["flat"]["by_type"]) == ["mine2"]
    agent(rows, "--source=mien", status=2)
    assert "did you mean 'mine'" in agent.told
    agent(rows, "--source=recsys*", status=2)
    assert "no task" in agent.told


def test_memories_hold_the_whole_context_in_whole_sentences(agent):
    chance = random.Random(3)
    words = ["so", "naïve", "猫", "12.", "x" * 9]
    sentences = [
        " ".join(chance.choices(words, k=chance.randint(0, 2)) + ["end."]) for _ in range(200)
    ]
    contexts = [" ".join(sentences), "\r\n".join(sentences), "猫" * 500]
    rows = [row_of("mine", context, [f"q{i}"], [["a"]]) for i, context in enumerate(contexts)]
    records = agent(rows, "--chunk-tokens=16", "-k", 200)
    for number, row in enumerate(agent.answers(records["flat"], "mine")["data"]):
        prompts = [prompt_of(request.body) for request in agent.requests]
        (prompt,) = [
            text for text in prompts if text.startswith("Memory") and text.endswith(f"q{number}")
        ]
        found = re.findall("Memory \\d+:\n(.*?)\n\n", prompt, re.S)
        memories = [text for _, text in sorted(zip(row["memories"], found, strict=True))]
        assert [" ", "\r\n", ""][number].join(memories) == contexts[number]
        assert all(
            len(text.encode()) <= 64 and text.endswith(("end.", "猫"[: number // 2] or "end."))
            for text in memories
        )


def test_a_failed_engine_is_a_row_and_fails_the_run(agent):
    records = agent(
        [pet_row()],
        f"--engine={BUILD}/tests/plugins/mock.so fault=crash",
        "--engine=flat",
        "--metric=l2",
        status=1,
    )
    assert [record["status"] == "ok" for record in records.values()] == [True, False, True]


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"answers": [["a"], ["b"]]}, "4 questions but 2 answers"),
        ({"answers": [["a"], [" "], ["c"], ["d"]]}, "a question has no answer"),
        ({"context": None}, "'context'"),
        ({"context": "\n"}, "'context' is blank"),
        ({"questions": ["a", 2, "c", "d"]}, "a question"),
    ],
)
def test_a_bad_row_is_named_before_anything_is_asked(agent, change, cause):
    assert agent([pet_row(), pet_row() | change], status=1) is None
    assert "tasks.jsonl: line 2" in agent.told and cause in agent.told and not agent.requests


@pytest.mark.skipif(
    not (BUILD / "lib/vecbench/parquet.format").exists(), reason="needs scripts/plugins parquet"
)
def test_parquet_gives_what_json_gives(agent, tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    chance, path = random.Random(5), tmp_path / "tasks.parquet"
    rows = [pet_row({f"P{i}": "cat" for i in range(n)}, f"s{n % 2}") for n in (1, 200, 2, 7)]
    for row in rows:
        row["answers"] = [
            chance.choices(['"é"', "parrot", "]\n"], k=chance.randint(1, 3)) for _ in row["answers"]
        ]
        row["metadata"] |= {"question_types": None, "haystack_sessions": [[{"has_answer": True}]]}
    rows[2]["metadata"]["qa_pair_ids"] = None
    rows[3]["metadata"] = None

    def outcome(tasks):
        record = agent(tasks, answer=lambda _: completion("parrot"))["no memory"]
        return record["dataset"]["hash"], [
            agent.answers(record, name) for name in record["answers"]
        ]

    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=3)
    assert outcome(path) == outcome(rows)
    for table, cause in [
        ({"context": ["a"]}, "named 'questions'"),
        ({"context": [1]}, "named 'context'"),
    ]:
        pq.write_table(pa.table(table), path)
        agent(path, status=1)
        assert "tasks.parquet: " in agent.told and cause in agent.told


@pytest.mark.peers
def test_a_real_model_does_better_with_memory_on_two_engines(local_endpoint, tmp_path):
    (tmp_path / "tasks.json").write_text(json.dumps([pet_row(source="pets")]))
    models = "--embedder=all-MiniLM-L6-v2", "--reader=SmolLM2-135M-Instruct", "--max-tokens=24"
    flags = "--endpoint", local_endpoint, *models, *SMALL, "--engine=flat", "--engine=graph"
    vecbench("agent", tmp_path / "tasks.json", "-o", tmp_path, *flags)
    none, flat, graph = (record["summary"] for record in records_in(tmp_path).values())
    assert none["success"] <= 1 / 4 and flat["success"] == graph["success"] >= 3 / 4
    assert flat["prompt_tokens"] > none["prompt_tokens"] > 0


def test_rows_are_shown_on_the_tasks_that_all_of_them_scored(agent):
    """Without memory it knows Mira's pet and rambles about two others: 1 of 2, against 4 of 4."""

    def answer(body):
        prompt = prompt_of(body)
        if not prompt.startswith("Memory") and prompt.endswith(("Tobias?", "Ingrid?")):
            return completion("Well", "length")
        return completion("A cat.") if prompt.endswith("Yusuf?") else honest(body)

    records = agent([pet_row()], *SMALL, answer=answer)
    assert [record["summary"]["success"] for record in records.values()] == [1 / 2, 3 / 4]
    # Tasks, failed, compared, success, and Wilson's interval for 1 of 2.
    for start in ("no memory +4 +2", "flat +4 +0"):
        assert re.search(start + r" +2 +0\.5000 +0\.0945 to 0\.9055", agent.told)
    assert "could not score: 2" in agent.told


def reasoning(body):
    """As OpenAI's reasoning models answer."""
    refusals = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    }
    for name in refusals.keys() & body.keys():
        return Fault(400, json.dumps({"error": {"message": refusals[name], "param": name}}))
    if body["max_completion_tokens"] < 1000:
        return completion("", "length")
    return completion("yes") if body["model"] == "j" else honest(body)


def test_reasoning_models_read_and_judge(agent):
    rows, flags = [pet_row(source="longmemeval_s*")], ["--judge=j", "--connections=1"]
    for role in ("reader", "judge"):
        agent(rows, *flags, answer=reasoning, status=1)
        assert f"--{role}-reasoning TOKENS" in agent.told
        assert sum("max_tokens" in request.body for request in agent.requests) == 1
        flags.append(f"--{role}-reasoning=2000")
    record = agent(rows, *flags, answer=reasoning)["flat"]
    assert record["summary"]["scored"] == 4 and record["setup"]["judge_reasoning_tokens"] == 2000
    assert {request.body["max_completion_tokens"] for request in agent.requests} == {2200}


def test_neither_thinking_nor_a_blank_is_an_answer(agent):
    replies = {
        "Mira?": "<think>A parrot? No.</think>\n\nA cat.",
        "Tobias?": "Not a cat.</think>A ferret.",
        "Ingrid?": " \n",
        "Yusuf?": "<think>A hamster",
    }
    records = agent([pet_row()], answer=lambda b: completion(replies[prompt_of(b).split()[-1]]))
    assert records["flat"]["per_task"]["success"] == [0, 1, None, None]


def test_a_key_in_a_reply_is_not_kept(agent, tmp_path, monkeypatch):
    key = "sk-0123456789abcdefghij"
    monkeypatch.setenv("VECBENCH_JUDGE_KEY", key)
    monkeypatch.setenv("VECBENCH_EMBEDDER_KEY", "parrot")  # a stand-in, which is also an answer
    record = agent([pet_row()], answer=lambda _: completion(f"A parrot. Bearer {key}"))["flat"]
    assert record["summary"]["success"] == 1 / 4
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 5 and not [path for path in files if key.encode() in path.read_bytes()]


def test_a_priced_embedder_that_counts_no_tokens_leaves_the_cost_unknown(agent):
    flags = "--embedder=e", "--embedder-price=1", "--reader-price=1", "--reader-output-price=1"
    records = agent(
        [pet_row()], *flags, answer=lambda b: honest(b) | ({"usage": {}} if "input" in b else {})
    )
    assert [record["summary"]["cost"] is None for record in records.values()] == [False, True]
