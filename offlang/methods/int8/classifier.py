"""Inference with a transformer that has been quantized to int8."""

import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import cpu_count
from scipy.special import softmax
from tokenizers import Tokenizer

from common import progress
from common.batching import split_into_batches
from common.errors import InputError, require_extra
from common.estimators.classifier import Examples, TextClassifier
from common.serialization import Files
from common.text import remove_handles_and_links
from common.training.backend import suppress_stderr
from common.transformer.packing import EMPTY
from wlvrit.cleaning import describe_emoji

# By the serialized name of the classifier that was converted.
CLEANING_FUNCTIONS = {"BertClassifier": remove_handles_and_links, "WlvritClassifier": describe_emoji}
GRAPH_FILE, TOKENIZER_FILE = "graph.tflite", "tokenizer.json"
PADDING_MULTIPLE = 16
MAX_BATCH_TOKENS = 1024


class Int8Classifier(TextClassifier):
    """An inference-only transformer in LiteRT. Call `load_runtime` before inference.

    Quantization amplifies floating-point rounding differences. To make predictions independent of the batch, each
    token has its own quantization scale, and each text has its own row, whose padded length depends only on that text.

    Args:
        cleaning: The key of the text cleaning function in `CLEANING_FUNCTIONS`.
        graph: The LiteRT flatbuffer, from embeddings to logits.
        tokenizer: The contents of `tokenizer.json`.
        token_embeddings: The (vocabulary, hidden) int8 embedding matrix.
        token_scales: The (vocabulary, 1) dequantization scale of each of its rows.
        position_embeddings: The (max_length, hidden) position embeddings, plus the token type embedding.
    """

    def __init__(
        self,
        cleaning: str,
        graph: bytes,
        tokenizer: str,
        token_embeddings: np.ndarray,
        token_scales: np.ndarray,
        position_embeddings: np.ndarray,
    ) -> None:
        self.cleaning = cleaning
        self.graph = graph
        self.tokenizer = tokenizer
        self.token_embeddings = token_embeddings
        self.token_scales = token_scales
        self.position_embeddings = position_embeddings

    def load_runtime(self, classes: list[Any]) -> Self:
        """Create the tokenizer and the interpreter, and return this classifier with `classes` as its `classes_`."""
        require_extra("ai_edge_litert", "litert", "An int8 model")
        from ai_edge_litert.interpreter import Interpreter

        self.classes_, self._lock = np.array(classes), threading.Lock()
        self._tokenizer = Tokenizer.from_str(self.tokenizer)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._interpreter = Interpreter(model_content=self.graph, num_threads=cpu_count())
        self._input_details = {details["name"]: details for details in self._interpreter.get_input_details()}
        with suppress_stderr():  # LiteRT logs its kernel delegate on the first call.
            self._predict_proba([""])
        return self

    def clean(self, text: str) -> str:
        return CLEANING_FUNCTIONS[self.cleaning](text)

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray:
        encodings = self._tokenizer.encode_batch_fast(self._clean_texts(texts), add_special_tokens=False)
        max_text_tokens = len(self.position_embeddings) - self._tokenizer.num_special_tokens_to_add(False)
        return np.array(list(map(len, encodings))) / max_text_tokens

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        raise InputError("An int8 model cannot be trained. Train the model that it was exported from.")

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        untruncated_sequences = (encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts))
        max_length = len(self.position_embeddings)
        sequences = [[*token_ids[:-1][: max_length - 1], token_ids[-1]] for token_ids in untruncated_sequences]
        padded_lengths = np.array([len(sequence) + -len(sequence) % PADDING_MULTIPLE for sequence in sequences])
        logits, completed_tokens = np.empty((len(texts), len(self.classes_)), np.float32), 0
        for padded_length in np.unique(padded_lengths):
            batch_size = max(MAX_BATCH_TOKENS // padded_length, 1)
            for indices in split_into_batches(np.flatnonzero(padded_lengths == padded_length), batch_size):
                logits[indices] = self._compute_logits([sequences[index] for index in indices], padded_length)
                completed_tokens += padded_length * len(indices)
                progress.report_fraction(completed_tokens / padded_lengths.sum())
        return softmax(logits, axis=1)

    def _compute_logits(self, sequences: list[list[int]], padded_length: int) -> np.ndarray:
        token_ids, lengths = np.concatenate(sequences), np.array(list(map(len, sequences)))
        token_mask, text_indices = np.arange(padded_length) < lengths[:, None], np.arange(len(sequences))
        token_embeddings = self.token_embeddings[token_ids] * self.token_scales[token_ids]
        # The keys are the input names of exported graphs, and so are part of the file format.
        inputs = {
            "embedded": token_embeddings + self.position_embeddings[np.nonzero(token_mask)[1]],
            # The `Layout` of all tokens: segments, unpad indices and pad indices.
            "segments": np.where(token_mask, 0, EMPTY),
            "cells": np.flatnonzero(token_mask),
            "places": np.cumsum(token_mask).reshape(token_mask.shape) - 1,
            # The index of each text's first token, and the `Layout` of these output tokens.
            "firsts": np.cumsum(lengths) - lengths,
            "read_segments": np.zeros((len(text_indices), 1)),
            "read_cells": text_indices,
            "read_places": text_indices[:, None],
        }
        with self._lock:
            interpreter = self._interpreter
            for name, array in inputs.items():
                interpreter.resize_tensor_input(self._input_details[name]["index"], array.shape)
            interpreter.allocate_tensors()
            for name, array in inputs.items():
                interpreter.set_tensor(
                    self._input_details[name]["index"], array.astype(self._input_details[name]["dtype"])
                )
            interpreter.invoke()
            return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    def get_state(self) -> dict[str, Any]:
        def write_files(directory: Path) -> None:
            directory.mkdir()
            (directory / GRAPH_FILE).write_bytes(self.graph)
            (directory / TOKENIZER_FILE).write_text(self.tokenizer, encoding="utf-8")

        arrays = {"words": self.token_embeddings, "scales": self.token_scales, "positions": self.position_embeddings}
        return {"classes": self.classes_.tolist(), "cleaning": self.cleaning, "litert": Files(write_files), **arrays}

    @classmethod
    def from_state(cls, classes: list[Any], cleaning: str, litert: Path, **arrays: np.ndarray) -> Self:
        graph, tokenizer = (litert / GRAPH_FILE).read_bytes(), (litert / TOKENIZER_FILE).read_text(encoding="utf-8")
        self = cls(cleaning, graph, tokenizer, arrays["words"], arrays["scales"], arrays["positions"])
        return self.load_runtime(classes)
