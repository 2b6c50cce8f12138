"""LongMemEval, MemBench, LongMemEval-V2 and the plain form. No real file of these was to be had."""

import json
import random

import numpy as np
import pytest
from fake_endpoint import Fault, completion
from memory import scorers
from memory.models import (
    SAMPLES,
    embed,
    endpoint,
    flags,
    lines,
    memory,
    question_in,
    refusal,
    save_lines,
)
from support import vecbench

PLAIN = SAMPLES / "plain.jsonl"


def random_longmemeval(seed):
    """With repeated sessions and turns, evidence in replies alone, and abstentions."""
    draw = random.Random(seed)

    def text():
        return " ".join(f"w{draw.randrange(12)}" for _ in range(draw.randint(1, 4)))

    def session(name):
        roles = ["user", "assistant"] * draw.randint(1, 9)
        marks = [{"has_answer": draw.random() < 0.2} if "answer" in name else {} for _ in roles]
        return name, [dict(m, role=r, content=text()) for r, m in zip(roles, marks, strict=True)]

    for number in range(40):
        names = [f"answer_{number}_{i}" for i in range(draw.randint(1, 3))]
        sessions = [
            session(name) for name in names + [f"chat_{i}" for i in range(draw.randint(0, 25))]
        ]
        sessions += draw.sample(sessions, 1)
        draw.shuffle(sessions)
        yield {
            "question_id": f"q{number}" + "_abs" * (number % 9 == 0),
            "question_type": draw.choice(["multi-session", "knowledge-update"]),
            "question": text(),
            "answer": number,
            "haystack_session_ids": [name for name, _ in sessions],
            "haystack_dates": ["2023/05/20 (Sat) 02:21"] * len(sessions),
            "haystack_sessions": [turns for _, turns in sessions],
        }


@pytest.mark.parametrize("granularity, k", [("turn", 50), ("turn", 300), ("session", 50)])
def test_longmemevals_retrieval_log(tmp_path, granularity, k):
    items = list(random_longmemeval(k))
    (tmp_path / "items.json").write_text(json.dumps(items, indent=1))
    with endpoint() as server:
        chosen = *flags(server), "--granularity", granularity, *(["-k", k] if k != 50 else [])
        (record,) = memory(tmp_path / "items.json", tmp_path, *chosen)
    scored, unsettled = [], 0
    for item, line in zip(items, lines(tmp_path, record, "retrieval"), strict=True):
        ids, texts = zip(*scorers.longmemeval_keys(item, granularity), strict=True)
        order = scorers.rank([embed(text) for text in texts], embed(item["question"]))
        ranked, log = [ids[row] for row in order], line["retrieval_results"]
        assert [hit["corpus_id"] for hit in log["ranked_items"]] == ranked[:k]
        for level in {granularity, "session"}:
            for cutoff in (1, 3, 5, 10, 30, 50):
                expected = scorers.longmemeval_scores(ranked, cutoff, level != granularity)
                logged = {name: log["metrics"][level][name] for name in expected}
                if None in logged.values():
                    unsettled += 1
                    assert len({id.rpartition("_")[0] for id in ranked[:k]}) < cutoff
                else:
                    assert logged == pytest.approx(expected)
        if "_abs" not in item["question_id"] and any("answer" in id for id in ids):
            scored.append(scorers.longmemeval_scores(ranked, 5))
    assert (unsettled > 0) == ((granularity, k) == ("turn", 50))
    assert record["summary"]["with_evidence"] == len(scored) < 35
    at_5, expected = record["summary"]["at"]["5"], scorers.means(scored)
    assert [at_5["recall_all"], at_5["recall_any"], at_5["ndcg"]] == pytest.approx(
        [*expected.values()]
    )
    assert record["dataset"]["irregularities"]["memory_ids_repeated"] >= 40


def test_longmemevals_answers(tmp_path):
    prompts = []

    def reader(prompt):
        prompts.append(prompt)
        return "6 days" if "Oslo" in question_in(prompt) else "Luna"

    def judge(prompt):
        assert ("cannot be answered" in prompt) == ("hamster" in prompt)
        return "Yes." if "off by one" in prompt else "I say no, not yes."

    with endpoint(reader, judge) as server:
        chosen = flags(server, "reader", "judge")
        (record,) = memory(SAMPLES / "longmemeval.json", tmp_path, *chosen)
    assert lines(tmp_path, record) == [
        {
            "question_id": id,
            "hypothesis": text,
            "autoeval_label": {"model": "judge", "label": right},
        }
        for id, text, right in [("e1", "6 days", True), ("e2_abs", "Luna", False)]
    ]
    summary = record["summary"]
    assert (summary["judged_accuracy"], summary["judged_abstention"]) == (0.5, 0)
    (prompt,) = [prompt for prompt in prompts if "Oslo" in prompt]
    assert prompt.index("[2023/05/02") < prompt.index("five days.\nassistant: That sounds lovely.")
    assert "Current date: 2023/05/30 (Tue) 21:56" in prompt
    assert "model-judged" in (tmp_path / "report.html").read_text()


def test_membench(tmp_path):
    with endpoint(
        lambda prompt: "Lyon." if "niece" in question_in(prompt) else "(b) a day"
    ) as server:
        (record,) = memory(
            SAMPLES / "membench.json",
            tmp_path,
            "--endpoint",
            server.url,
            "--reader=reader",
            "-k",
            1,
        )
    assert [
        (line["id"], line["retrieved"], line["answer"]) for line in lines(tmp_path, record)
    ] == [
        ("simple/roles/0", ["1"], "B"),
        ("simple/events/0", ["1"], "B"),
    ]
    summary = record["summary"]
    assert (summary["recall"], summary["choice_accuracy"], summary["f1"]) == (1, 0.5, None)


def test_a_misspelt_role_is_counted(tmp_path):
    text = (SAMPLES / "longmemeval.json").read_text().replace('"user"', '"User"', 1)
    (tmp_path / "a.json").write_text(text)
    (record,) = memory(tmp_path / "a.json", tmp_path)
    assert record["dataset"]["irregularities"]["turns_of_neither_user_nor_assistant"] == 1


def test_longmemeval_v2(tmp_path):
    dataset = SAMPLES / "longmemeval-v2/haystacks/lme_v2_small.json"
    exact, other = memory(dataset, tmp_path, "-k", 1, "--engine=flat-int8")
    assert [line["retrieved"] for line in lines(tmp_path, exact)] == [["t1:1"], ["t2:0"]]
    assert exact["summary"]["recall_all"] is None and other["guardrail"]["passed"] is None
    assert exact["dataset"]["irregularities"] == {"questions_asked_without_their_image": 1}


def test_the_plain_form_with_no_endpoint(tmp_path):
    (record,) = memory(PLAIN, tmp_path, "-k", 1)
    found = {line["id"]: line["retrieved"] for line in lines(tmp_path, record)}
    assert found == {"q1": ["m1"], "q3": ["m3"], "q2": ["m1"], "q4": ["m2"]}
    summary = record["summary"]
    assert [summary["recall_all"], summary["recall"]] == pytest.approx([2 / 3, 2.5 / 3])
    assert (
        record["setup"]["lexical"] and "lexical embedder" in (tmp_path / "report.html").read_text()
    )


def test_a_failed_or_cut_off_reply_is_counted_and_not_scored(tmp_path):
    replies = {"What is": "Pixel", "When do": Fault(400), "Where d": completion("under", "length")}

    def judge(prompt):
        return "yes" if "Pixel" in prompt else "Nothing to say."

    with endpoint(lambda p: replies.get(question_in(p)[:7], "Not mentioned"), judge) as server:
        (record,) = memory(PLAIN, tmp_path, *flags(server, "reader", "judge"))
    reader, judged = record["answering"]["reader"], record["answering"]["judge"]
    assert (reader["asked"], reader["failed"], reader["cut_off"]) == (4, 2, 1)
    assert (judged["asked"], judged["failed"]) == (2, 1)
    assert [record["summary"][s] for s in ("f1", "judged_accuracy", "abstention")] == [1, 1, 1]


def test_a_reader_that_always_fails_fails_the_run(tmp_path):
    with endpoint(lambda _: Fault(400, "too long")) as server:
        (record,) = memory(PLAIN, tmp_path, *flags(server, "reader"), status=1)
    assert record["status"] == "failed" and "too long" in record["reason"]
    assert record["summary"]["f1"] is None


def test_the_context_holds_the_best_memories_that_fit(tmp_path):
    with endpoint(lambda prompt: prompt.split("\n\n")[1]) as server:
        (record,) = memory(PLAIN, tmp_path, *flags(server, "reader"), "--context=20")
    texts = {"m1": "Bo’s café opens at 7", "m2": "Bo plays the cello o"}
    for line in lines(tmp_path, record)[2:]:
        assert line["answer"] == texts[line["retrieved"][0]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "saved.jsonl").write_text(PLAIN.read_text() + "\n", encoding, newline="\r\n")
    (saved,), (clean,) = memory(tmp_path / "saved.jsonl", tmp_path), memory(PLAIN, tmp_path)
    assert lines(tmp_path, saved) == lines(tmp_path, clean)


def test_a_byte_order_mark_leaves_the_hash_alone(tmp_path):
    (tmp_path / "marked.jsonl").write_text(PLAIN.read_text(), "utf-8-sig")
    (marked,), (clean,) = memory(tmp_path / "marked.jsonl", tmp_path), memory(PLAIN, tmp_path)
    assert marked["dataset"]["hash"] == clean["dataset"]["hash"]


def test_names_match_however_accents_are_composed(tmp_path):
    items = [
        {"id": "é", "haystack": "e\u0301", "text": "x"},
        {"question": "x", "haystack": "é", "evidence": "e\u0301"},
    ]
    (record,) = memory(save_lines(tmp_path / "accents.jsonl", items), tmp_path)
    assert record["summary"]["recall_all"] == 1


def test_any_text_comes_through_unchanged(tmp_path):
    draw = random.Random(1)
    ids = ["".join(draw.choices('a"\\/\n\t\x01é€😀\u2028', k=8)) + str(i) for i in range(50)]
    items = [{"id": id, "text": "x"} for id in ids] + [{"question": "x", "evidence": ids}]
    text = "\n".join(json.dumps(item, ensure_ascii=i % 2) for i, item in enumerate(items))
    (tmp_path / "odd.jsonl").write_text(text)
    (record,) = memory(tmp_path / "odd.jsonl", tmp_path, "-k", 50)
    assert lines(tmp_path, record)[0]["retrieved"] == ids
    assert np.isclose(record["summary"]["ndcg"], 1)


MEMORY = b'{"id": "a", "text": "x"}\n'


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "the file is empty"),
        (MEMORY, "there are no questions"),
        (MEMORY + b'{"question": "y", "evidence": ["b"]}', "line 2, column 1: the evidence 'b' is"),
        (MEMORY + b'{"question": "y", "Evidence": ["a"]}', "write 'Evidence' as 'evidence'"),
        (MEMORY + b'{"question": "y", "haystack": "h"}', "no memories in its haystack 'h'"),
        (MEMORY + b'{"question": ["y"]}', "line 2, column 14: 'question' must be text"),
        (MEMORY + b'{"question": "y",}', "line 2, column 18: not JSON: expected a key"),
        (MEMORY + b'{"question": "y', "expected a closing quote, but the file ends"),
        (MEMORY + b'{"question": "caf\xe9"}', "line 2, column 18: the text is not UTF-8"),
        (MEMORY * 2 + b'{"question": "y"}', "two memories have the id 'a'"),
        (b'{"name": "x"}', "expected a memory, with 'id' and 'text'"),
        (b"[" * 100000, "nest more than 64 deep"),
        ((SAMPLES / "locomo.json").read_bytes().replace(b": 3}", b": 6}"), "must be 1 to 5"),
        ((SAMPLES / "locomo.json").read_bytes()[:-2], "expected ',' or ']', but the file ends"),
        ((SAMPLES / "longmemeval.json").read_bytes().replace(b', "chat_7"', b""), "differ in len"),
    ],
    ids=range(15),
)
def test_bad_files_are_refused_with_the_place_and_the_cause(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    told = refusal(tmp_path / "bad.json", tmp_path)
    assert "bad.json: " in told and message in told


@pytest.mark.parametrize("command", ["memory", "agent"])
def test_an_address_with_a_key_is_refused_even_if_no_model_uses_it(tmp_path, command):
    with endpoint() as server:
        address = "--judge-endpoint", server.url + "?key=abc123"
        told = vecbench(command, PLAIN, "-o", tmp_path, *address, status=2).stderr
    assert "no user, password or query" in told and "abc123" not in told
    assert not list(tmp_path.iterdir())
