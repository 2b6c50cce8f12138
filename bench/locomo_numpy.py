"""usage: locomo_numpy.py LOCOMO VECTORS.npy DIR [FILLER.npy]

LoCoMo's retrieval scoreboard in NumPy: the peer of `vecbench memory`, and a check on its scores.
VECTORS has a unit row for each of `texts`, so finding an embedding costs it nothing.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

K = 10
CUTOFFS = 1, 3, 5, 10
TYPES = "multi-hop", "temporal", "open-domain", "single-hop", "adversarial"
KEY = f"vecbench_dialog_top_{K}_prediction"
TURN_ID = re.compile(r"D:?(\d+):(\d+)")


def turns_of(sample):
    talk = sample["conversation"]
    numbers = sorted(int(key[8:]) for key in talk if key[8:].isdigit())
    return [turn for number in numbers for turn in talk[f"session_{number}"]]


def texts(samples):
    for sample in samples:
        for turn in turns_of(sample):
            caption = f" and shared {turn['blip_caption']}" if "blip_caption" in turn else ""
            yield f'{turn["speaker"]} said, "{turn["text"]}"{caption}'
        yield from (question["question"] for question in sample["qa"])


def search(base, query):
    distances = base @ -query
    nearest = distances.argpartition(K)[:K]
    return nearest[np.lexsort((nearest, distances[nearest]))]


def means(hits, wanted, k):
    hits, wanted = hits[wanted > 0, :k], wanted[wanted > 0]
    found, gains = hits.sum(1), 1 / np.log2(np.arange(k) + 2)
    return {
        "recall_all": (found == wanted).mean(),
        "recall_any": (found > 0).mean(),
        "recall": (found / wanted).mean(),
        "ndcg": (hits @ gains / gains.cumsum()[np.minimum(wanted, k) - 1]).mean(),
    }


def main(dataset, vectors, folder, filler=None):
    samples, vectors = json.loads(Path(dataset).read_bytes()), np.load(vectors, mmap_mode="r")
    vectors, filler = np.asarray(vectors), filler and np.load(filler)
    hits, wanted, official, categories, latencies = [], [], [], [], []
    for sample in samples:
        ids = [turn["dia_id"] for turn in turns_of(sample)]
        known = set(ids)
        base, queries, vectors = np.split(vectors, [len(ids), len(ids) + len(sample["qa"])])
        if filler is not None:
            base = np.concatenate([base, filler])
            ids += ["filler"] * len(filler)
        for question, query in zip(sample["qa"], queries, strict=True):
            start = time.perf_counter_ns()
            rows = search(base, query)
            latencies.append(time.perf_counter_ns() - start)
            found, released = [ids[row] for row in rows.tolist()], question["evidence"]
            gold = {f"D{int(s)}:{int(t)}" for s, t in TURN_ID.findall(" ".join(released))} & known
            hits.append([id in gold for id in found])
            wanted.append(len(gold))
            official.append(sum(id in found for id in released) / (len(released) or 1))
            categories.append(question["category"])
            question.setdefault("answer", "Not mentioned in the conversation")
            question.update({KEY: "", KEY + "_context": found})

    hits, wanted, categories = np.array(hits), np.array(wanted), np.array(categories)
    scores = {
        "at": {k: means(hits, wanted, k) for k in CUTOFFS},
        "official_recall": np.mean(official),
        "latency_us": (np.sort(latencies)[[len(hits) // 2, len(hits) * 95 // 100]] / 1e3).tolist(),
        "by_type": {
            name: means(hits[categories == number], wanted[categories == number], K)
            for number, name in enumerate(TYPES, 1)
        },
    }
    predictions = [{"sample_id": sample["sample_id"], "qa": sample["qa"]} for sample in samples]
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "predictions.json").write_text(json.dumps(predictions))
    print(json.dumps(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
