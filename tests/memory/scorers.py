"""The benchmarks' retrieval and scores, written apart from vecbench in NumPy and plain Python."""

import re
import string
from collections import Counter

import numpy as np


def rank(vectors, query):
    """Every row, by falling cosine; of equals, the first."""
    rows = np.asarray(vectors, np.float64)
    cosines = (rows * np.asarray(query, np.float64)).sum(1) / np.linalg.norm(rows, axis=1)
    return np.argsort(-cosines, kind="stable")


def locomo_turns(sample):
    """Each turn's id, and the text that is embedded for it."""
    talk = sample["conversation"]
    numbers = sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key))
    return {
        turn["dia_id"]: f'{turn["speaker"]} said, "{turn["text"]}"'
        + (f" and shared {turn['blip_caption']}" if "blip_caption" in turn else "")
        for number in numbers
        for turn in talk[f"session_{number}"]
    }


def locomo_evidence(question, turns):
    pairs = re.findall(r"D:?(\d+):(\d+)", " ".join(question["evidence"]))
    return {f"D{int(session)}:{int(turn)}" for session, turn in pairs} & set(turns)


def locomo_recall(question, ids):
    return np.mean([id in ids for id in question["evidence"]]) if question["evidence"] else 0


def locomo_f1(question, reply, stem):
    def words(text):
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(map(stem, re.sub(r"\b(a|an|the|and)\b", " ", bare).split()))

    def f1(given, wanted):
        given, wanted = words(given), words(wanted)
        return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)

    answer, category = str(question["answer"]), question["category"]
    if category == 5:
        return "not mentioned" in reply.lower() or "no information available" in reply.lower()
    if category == 1:
        offers = reply.split(",")
        return np.mean([max(f1(offer, part) for offer in offers) for part in answer.split(",")])
    return f1(reply, answer.split(";")[0] if category == 3 else answer)


def ranking_scores(ids, gold):
    hits = np.array([id in gold for id in ids])
    gains = 1 / np.log2(np.arange(len(ids)) + 2)
    return {
        "recall_all": hits.sum() == len(gold),
        "recall_any": hits.any(),
        "recall": hits.sum() / len(gold),
        "ndcg": gains[hits].sum() / gains[: len(gold)].sum(),
    }


def means(rows):
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def longmemeval_keys(item, granularity):
    """(id, text) for each memory. Sessions may repeat."""
    for name, turns in zip(item["haystack_session_ids"], item["haystack_sessions"], strict=True):
        mine = [(n, turn) for n, turn in enumerate(turns, 1) if turn["role"] == "user"]
        groups = {f"{name}_{n}": [turn] for n, turn in mine}
        if granularity == "session":
            groups = {name: [turn for _, turn in mine]}
        for id, group in groups.items():
            is_evidence = any(turn.get("has_answer") for turn in group)
            text = " ".join(turn["content"] for turn in group)
            yield id if is_evidence else id.replace("answer", "noans"), text


def longmemeval_scores(ranked, k, by_session=False):
    """`ranked` holds every id of the haystack."""
    depth = k
    if by_session:
        ranked = [id.rpartition("_")[0] for id in ranked]
        while depth <= len(ranked) and len(set(ranked[:depth])) < k:
            depth += 1
    hits = np.array(["answer" in id for id in ranked])
    gains = 1 / np.log2(np.maximum(np.arange(len(ranked)) + 1, 2))[:depth]
    gold, top = {id for id in ranked if "answer" in id}, set(ranked[:depth])
    ideal = gains[: hits.sum()].sum()
    return {
        f"recall_all@{k}": float(gold <= top),
        f"recall_any@{k}": float(bool(gold & top)),
        f"ndcg_any@{k}": gains[hits[:depth]].sum() / ideal if ideal else 0,
    }
