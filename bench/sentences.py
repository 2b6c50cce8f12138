"""Real sentence embeddings: all-MiniLM-L6-v2 over WordNet's definitions, computed once."""

import os
import random
from pathlib import Path

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
WORDNET = Path("/usr/share/wordnet")
CHUNK, BATCH = 1000, 50


def definitions():
    """Every distinct definition, in a fixed random order."""
    texts = {
        line.split("| ", 1)[1].strip()
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text().splitlines()
        if line[0].isdigit()
    }
    return random.Random(1).sample(sorted(texts), len(texts))


def make_embedder():
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def embed(texts):
        encoded = tokenizer.encode_batch(texts)
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        pooled = (session.run(None, inputs)[0] * mask[:, :, None]).sum(1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    return embed


def embeddings(rows, cache):
    """Unit vectors for the first `rows` definitions. Chunks are kept, so a run can resume."""
    paths = [cache / f"minilm-wordnet-{first}.npy" for first in range(0, rows, CHUNK)]
    missing = [number for number, path in enumerate(paths) if not path.exists()]
    if missing:
        cache.mkdir(parents=True, exist_ok=True)
        texts, embed = definitions(), make_embedder()
        if rows > len(texts):
            raise SystemExit(f"WordNet has only {len(texts)} definitions")
    for number in missing:
        chunk = texts[number * CHUNK :][:CHUNK]
        order = np.argsort([len(text) for text in chunk])  # like lengths need little padding
        vectors = np.empty((len(chunk), 384), np.float32)
        for first in range(0, len(chunk), BATCH):
            batch = order[first : first + BATCH]
            vectors[batch] = embed([chunk[row] for row in batch])
        np.save(cache / "partial.npy", vectors)
        (cache / "partial.npy").rename(paths[number])
    return np.concatenate([np.load(path) for path in paths])[:rows]
