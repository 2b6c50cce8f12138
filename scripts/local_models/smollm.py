"""SmolLM2-135M-Instruct on CTranslate2, whose own converter would need PyTorch."""

import json
import tempfile
from pathlib import Path

import ctranslate2
import ml_dtypes  # noqa: F401 (teaches NumPy the weights' bfloat16)
import numpy as np
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

NAME = "SmolLM2-135M-Instruct"
REPOSITORY = f"HuggingFaceTB/{NAME}"
START, END = "<|im_start|>", "<|im_end|>"
USUAL_SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


def convert(config: dict, vocabulary: list[str], folder: str) -> None:
    stored = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))

    def weights(*names: str) -> np.ndarray:
        return np.concatenate([stored[f"model.{name}.weight"] for name in names]).astype(np.float32)

    spec = TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        num_heads_kv=config["num_key_value_heads"],
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = decoder.projection.weight = weights("embed_tokens")
    decoder.layer_norm.gamma = weights("norm")
    for number, layer in enumerate(decoder.layer):
        at, attention = f"layers.{number}", layer.self_attention
        attention.layer_norm.gamma = weights(f"{at}.input_layernorm")
        attention.linear[0].weight = weights(*(f"{at}.self_attn.{part}_proj" for part in "qkv"))
        attention.linear[1].weight = weights(f"{at}.self_attn.o_proj")
        layer.ffn.layer_norm.gamma = weights(f"{at}.post_attention_layernorm")
        layer.ffn.linear_0.weight = weights(f"{at}.mlp.gate_proj")
        layer.ffn.linear_0_noact.weight = weights(f"{at}.mlp.up_proj")
        layer.ffn.linear_1.weight = weights(f"{at}.mlp.down_proj")
    spec.register_vocabulary(vocabulary)
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = START, END, vocabulary[0]
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize()
    spec.save(folder)


class Chatter:
    def __init__(self, threads: int) -> None:
        config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
        self.max_context = config["max_position_embeddings"]
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.encode_special_tokens = True  # a marker in a message stays text
        vocabulary = [self.tokenizer.id_to_token(i) for i in range(config["vocab_size"])]
        with tempfile.TemporaryDirectory() as folder:
            convert(config, vocabulary, folder)
            self.generator = ctranslate2.Generator(folder, intra_threads=threads)

    def prompt(self, messages: list[dict]) -> list[str]:
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": USUAL_SYSTEM}, *messages]

        def split(text: str) -> list[str]:
            return self.tokenizer.encode(text, add_special_tokens=False).tokens

        tokens = []
        for message in messages:
            tokens += [START, *split(f"{message['role']}\n{message['content']}"), END, *split("\n")]
        return [*tokens, START, *split("assistant\n")]

    def reply(self, prompt: list[str], max_tokens: int) -> tuple[str, int, bool]:
        """The likeliest reply, its number of tokens, and whether it came to its end."""
        result = self.generator.generate_batch(
            [prompt], max_length=max_tokens, include_prompt_in_result=False, return_end_token=True
        )[0]
        ids = result.sequences_ids[0]
        return self.tokenizer.decode(ids), len(ids), result.sequences[0][-1:] == [END]
