"""all-MiniLM-L6-v2 on ONNX Runtime."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

NAME = "all-MiniLM-L6-v2"
REPOSITORY = f"Xenova/{NAME}"
DIM = 384
MAX_TOKENS = 256  # as sentence-transformers cuts a text for this model
BATCH = 16


class Embedder:
    def __init__(self, threads: int = 0) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(model, options)

    def embed(self, texts: list[str]) -> tuple[np.ndarray, int]:
        """A unit vector for each text, and the number of tokens read."""
        order = np.argsort([len(text) for text in texts])  # like lengths need little padding
        vectors, tokens = np.empty((len(texts), DIM), np.float32), 0
        for first in range(0, len(texts), BATCH):
            rows = order[first : first + BATCH]
            encoded = self.tokenizer.encode_batch([texts[row] for row in rows])
            ids = np.array([text.ids for text in encoded])
            mask = np.array([text.attention_mask for text in encoded])
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            pooled = (self.session.run(None, inputs)[0] * mask[:, :, None]).sum(1)
            vectors[rows] = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
            tokens += int(mask.sum())
        return vectors, tokens
