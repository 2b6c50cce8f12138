"""The real LoCoMo file, against NumPy."""

import json
import zlib

import numpy as np
import pytest
from memory import scorers
from memory.models import SAMPLES, embed, endpoint, flags, memory, question_in
from support import real_data, vecbench

TYPES = [None, "multi-hop", "temporal", "open-domain", "single-hop", "adversarial"]
KEY = "vecbench_dialog_top_10_prediction"


def retrieve(samples, embed, filler=None):
    """Each question, with its ten nearest ids and its mended evidence."""
    for sample in samples:
        turns = scorers.locomo_turns(sample)
        vectors, ids = np.array([embed(text) for text in turns.values()]), list(turns)
        if filler is not None:
            vectors = np.concatenate([vectors, filler])
            ids += [f"filler{i}_1" for i in range(len(filler))]
        for question in sample["qa"]:
            found = [ids[row] for row in scorers.rank(vectors, embed(question["question"]))[:10]]
            yield question, found, scorers.locomo_evidence(question, turns)


def check_scores(record, expected):
    def means(rows, k=10):
        scores = [scorers.ranking_scores(ids[:k], gold) for _, ids, gold in rows if gold]
        return pytest.approx(scorers.means(scores), abs=1e-12)

    summary = record["summary"]
    assert list(summary["at"]) == ["1", "3", "5", "10"]
    for k, scores in summary["at"].items():
        assert scores == means(expected, int(k))
    assert summary["at"]["10"].items() <= summary.items()
    official = np.mean([scorers.locomo_recall(question, ids) for question, ids, _ in expected])
    assert summary["official_recall"] == pytest.approx(official, abs=1e-12)
    for name, scores in record["by_type"].items():
        rows = [row for row in expected if TYPES[row[0]["category"]] == name]
        assert scores["questions"] == len(rows)
        assert {score: scores[score] for score in summary["at"]["10"]} == means(rows)


def predictions(folder, record):
    samples = json.loads((folder / record["files"]["predictions"]).read_text())
    return [question for sample in samples for question in sample["qa"]]


def test_retrieval_equals_numpys_and_irregularities_are_counted(tmp_path):
    path = real_data("locomo/locomo10.json")
    with endpoint() as server:
        (record,) = memory(path, tmp_path, *flags(server))
    expected = list(retrieve(json.loads(path.read_text()), embed))
    check_scores(record, expected)
    assert 0.05 < record["summary"]["recall_all"] < 0.95
    assert (record["summary"]["questions"], record["summary"]["with_evidence"]) == (1986, 1982)
    assert record["dataset"]["irregularities"] == {
        "dates_without_a_session": 16,
        "numeric_answers": 6,
        "adversarial_without_answer": 444,
        "questions_without_evidence": 4,
        "evidence_ids_repeated": 1,
        "evidence_strings_mended": 6,
        "evidence_ids_not_found": 3,
    }
    for written, (question, ids, _) in zip(predictions(tmp_path, record), expected, strict=True):
        assert written[KEY + "_context"] == ids and written[KEY] == ""
        assert question.items() <= written.items() and "answer" in written


def test_each_category_has_its_own_rule(tmp_path):
    prompts = {}
    replies = {
        "What does Ana paint?": "lake, red sunset",
        "When did Ana run a marathon?": "June 2023",
        "Does Bo like dogs?": "Yes.",
    }

    def reader(prompt):
        prompts[question_in(prompt)] = prompt
        return replies.get(question_in(prompt), "(a)" if "(a) Not mentioned" in prompt else "B.")

    with endpoint(reader) as server:
        (record,) = memory(SAMPLES / "locomo.json", tmp_path, *flags(server, "reader"))
    f1 = {name: scores["f1"] for name, scores in record["by_type"].items()}
    assert f1 == pytest.approx(
        {"multi-hop": (1 + 2 / 3) / 2, "temporal": 2 / 3, "open-domain": 1, "adversarial": 1}
    )
    assert (record["summary"]["abstention"], record["summary"]["false_abstention"]) == (1, 0)
    assert predictions(tmp_path, record)[3][KEY] == "Not mentioned in the conversation"
    assert prompts["Does Bo like dogs?"].splitlines()[2:5] == [
        '[1:56 pm on 8 May, 2023] Bo said, "Look at my puppy!" and shared a photo of a dog',
        '[1:56 pm on 8 May, 2023] Ana said, "I paint sunsets and lakes."',
        '[9:00 am on 2 June, 2023] Ana said, "I ran a marathon 😀"',
    ]


@pytest.mark.peers
def test_f1_equals_nltks(tmp_path):
    """Each reply is the evidence itself, so most of the conversations' words get stemmed."""
    from nltk.stem import PorterStemmer

    path = real_data("locomo/locomo10.json")
    replies = {}
    for sample in json.loads(path.read_text()):
        turns = scorers.locomo_turns(sample)
        for question in sample["qa"]:
            text = " ".join(turns[id] for id in scorers.locomo_evidence(question, turns))
            declines = zlib.crc32(text.encode()) % 5 == 0
            replies[question["question"].strip()] = "Not mentioned." if declines else text or "?"
    with endpoint(lambda prompt: replies[question_in(prompt).strip()]) as server:
        (record,) = memory(path, tmp_path, *flags(server, "reader"))
    written, stem = predictions(tmp_path, record), PorterStemmer().stem
    assert len(written) == 1986
    for name, scores in record["by_type"].items():
        rows = [row for row in written if TYPES[row["category"]] == name]
        expected = np.mean([scorers.locomo_f1(row, row[KEY], stem) for row in rows])
        assert scores["f1"] == pytest.approx(expected, abs=1e-12) and expected > 0.01


@pytest.mark.peers
def test_real_models_and_openviking_as_memory_grows(tmp_path, local_endpoint):
    """One conversation, with another's turns as the filler."""
    samples = json.loads(real_data("locomo/locomo10.json").read_text())
    sample = dict(samples[1], qa=samples[1]["qa"][::3])
    dataset, filler = tmp_path / "one.json", tmp_path / "filler.json"
    dataset.write_text(json.dumps([sample]))
    others = list(dict.fromkeys(scorers.locomo_turns(samples[0]).values()))[:200]
    filler.write_text(json.dumps(others))
    models = "--endpoint", local_endpoint, "--embedder=all-MiniLM-L6-v2"
    engines = "--engine=flat-int8", "--engine=graph", "--engine=openviking"
    records = memory(
        dataset, tmp_path, *models, *engines, "--grow=200", "--filler", filler, "--margin=0.1"
    )

    texts = [
        *scorers.locomo_turns(sample).values(),
        *(q["question"] for q in sample["qa"]),
        *others,
    ]
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    cached = *models, "--cache", tmp_path / "cache"
    vecbench("data", "embed", tmp_path / "texts.json", tmp_path / "all.npy", *cached)
    vectors = np.load(tmp_path / "all.npy")
    of_text = dict(zip(texts, vectors, strict=True))
    check_scores(records[0], list(retrieve([sample], of_text.get)))
    check_scores(records[4], list(retrieve([sample], of_text.get, vectors[-200:])))
    assert records[0]["summary"]["recall_any"] > 0.3
    assert [r["guardrail"]["overlap"] > 0.95 for r in records if r["guardrail"]] == [True] * 6

    chat = [f"--{role}=SmolLM2-135M-Instruct" for role in ("reader", "judge")]
    (answered,) = memory(dataset, tmp_path, *models, *chat, "--questions=2", "-k", 3, status=None)
    reader = answered["answering"]["reader"]
    assert reader["asked"] == 2 and reader["input_tokens"] > 200
    assert answered["answering"]["judge"]["asked"] == 2 - reader["failed"] > 0
