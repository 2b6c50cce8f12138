"""Real sentence embeddings: all-MiniLM-L6-v2 over WordNet's definitions, computed once."""

import os
import random
import sys
from pathlib import Path

import numpy as np

WORDNET = Path("/usr/share/wordnet")
CHUNK = 1000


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
    """From texts to unit vectors, by the code that scripts/endpoint serves."""
    sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts" / "local_models"))
    import minilm

    model = minilm.Embedder(int(os.environ.get("OMP_NUM_THREADS", 0)))
    return lambda texts: model.embed(texts)[0]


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
        np.save(cache / "partial.npy", embed(texts[number * CHUNK :][:CHUNK]))
        (cache / "partial.npy").rename(paths[number])
    return np.concatenate([np.load(path) for path in paths])[:rows]
