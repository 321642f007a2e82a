"""Sentence embeddings from all-MiniLM-L6-v2, through ONNX Runtime, which needs no PyTorch."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
MOST_TOKENS = 256  # what the model is meant to be given
BATCH = 32


class Embedder:
    """Downloads the model (90 MB) the first time."""

    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        tokenizer.padding = None
        self.encoder = tokenizer.compile()
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """A vector of unit length for each text: the mean of its tokens' vectors."""
        tokens = [self.encoder.encode(text).ids[:MOST_TOKENS] for text in texts]
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        # Texts of like length share a batch, so that little of it is padding.
        order = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for start in range(0, len(order), BATCH):
            rows = order[start : start + BATCH]
            width = len(tokens[rows[-1]])
            ids = np.array([tokens[row] + [0] * (width - len(tokens[row])) for row in rows], np.int64)
            mask = (ids != 0).astype(np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            sums = (self.model.run(None, feed)[0] * mask[:, :, None]).sum(axis=1)
            vectors[rows] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors
