"""A BERT encoder in NumPy, for a model that is published without an ONNX graph."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Bert:
    def __init__(self, model: str) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file

        self.config = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
        self.weights: dict[str, Floats] = load_file(hf_hub_download(model, "model.safetensors"))

    def dense(self, x: Floats, name: str) -> Floats:
        out: Floats = x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return out

    def norm(self, x: Floats, name: str) -> Floats:
        spread = np.sqrt(x.var(axis=1, keepdims=True) + self.config["layer_norm_eps"])
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        out: Floats = (x - x.mean(axis=1, keepdims=True)) / spread * gain + bias
        return out

    def attend(self, x: Floats, name: str, texts: int, length: int) -> Floats:
        shape = (texts, length, self.config["num_attention_heads"], -1)
        q, k, v = (self.dense(x, f"{name}.{part}").reshape(shape).swapaxes(1, 2) for part in ("query", "key", "value"))
        scores = q @ k.swapaxes(2, 3) / q.shape[3] ** 0.5
        shares = np.exp(scores - scores.max(axis=3, keepdims=True))
        mixed: Floats = (shares / shares.sum(axis=3, keepdims=True)) @ v
        return mixed.swapaxes(1, 2).reshape(x.shape)

    def __call__(self, ids: NDArray[np.int64]) -> Floats:
        """The last layer's states for texts of equal length."""
        texts, length = ids.shape
        words, places, kinds = (
            self.weights[f"embeddings.{table}_embeddings.weight"] for table in ("word", "position", "token_type")
        )
        x = self.norm((words[ids] + places[:length] + kinds[0]).reshape(texts * length, -1), "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self.config["num_hidden_layers"])):
            attended = self.attend(x, f"{layer}.attention.self", texts, length)
            x = self.norm(x + self.dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
            wide = self.dense(x, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))  # GELU, to within 0.001
            x = self.norm(x + self.dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x.reshape(texts, length, -1)
