"""Fine-tuning a checkpoint to classify texts."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from common import progress
from common.errors import InputError
from common.estimators.classifier import Examples, TextClassifier
from common.seeds import DEFAULT_SEED
from common.serialization import Files
from common.training import devices, kernels, steps
from common.training.backend import require_unforked_runtime
from common.training.callbacks import MacroF1, create_early_stopping
from common.training.seeding import use_seed
from common.transformer.architecture import split_embedding_shards
from common.transformer.batching import iter_inference_batches
from common.transformer.checkpoint import Checkpoint
from common.transformer.checkpoint_writer import save_checkpoint
from common.transformer.heads import ClassificationModel
from common.transformer.loading import (
    create_empty_encoder,
    get_trained_tensors,
    load_classification_model,
    load_encoder,
)
from common.transformer.packing import EMPTY, PackedBatch, round_up
from common.transformer.settings import FineTuningConfig
from common.transformer.training import Trainer

INFERENCE_CHUNK_SIZE = 8192
STATIC_VOCABULARY_MULTIPLE = 2048

logger = logging.getLogger("offlang")


class TransformerClassifier(TextClassifier):
    """Fine-tunes a pretrained encoder for text classification. Inference is always in float32.

    With validation data, the epoch with the best validation macro F1 is kept; without, the last.

    `model_` holds only the embeddings of `active_token_ids_`, the tokens that occur in the texts given to `fit`.
    Adam does not update an embedding without a gradient, so the others are read from `start` on demand.

    Args:
        start: The base checkpoint: a Hub model id or a directory.
        settings: The hyperparameters. Texts are truncated to `settings.max_length` tokens.
        seed: Seeds the new layers, dropout and the order of the examples.
        label_map: Maps each class to a label of the classification head of `start`, whose output initializes it.
            With None, labels are matched by name, and the output layer is new if they differ.
    """

    def __init__(
        self,
        start: str | Path,
        settings: FineTuningConfig,
        seed: int = DEFAULT_SEED,
        label_map: Mapping[Any, str] | None = None,
    ) -> None:
        self.start = start
        self.settings = settings
        self.seed = seed
        self.label_map = label_map

    def get_summary(self) -> dict[str, Any]:
        """Return the checkpoint revision, the reused head labels, the precision, the best epoch and the history."""
        return {
            "checkpoint_revision": self.checkpoint_.revision,
            "head_from": [self.checkpoint_.labels[index] for index in self.head_output_indices_],
            "precision": self.precision_,
            "best_epoch": self.best_epoch_,
            "history": self.history_,
        }

    def get_token_embeddings(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the fine-tuned embeddings of `token_ids`, active or not: (tokens, hidden_size)."""
        embeddings = self.checkpoint_.read_token_embeddings(token_ids)
        embeddings *= self.inactive_decay_factor_
        is_active = np.isin(token_ids, self.active_token_ids_)
        embeddings[is_active] = self._active_embeddings[np.searchsorted(self.active_token_ids_, token_ids[is_active])]
        return embeddings

    def save_checkpoint(self, folder: str | Path, other_heads: bool = True) -> None:
        """Write the encoder, the head and its labels as a checkpoint, which can be another model's `start`.

        Args:
            folder: A new or empty output directory.
            other_heads: Whether to copy the untrained heads of `start`, such as the masked-LM head.
        """
        check_is_fitted(self)
        embedding_shards = map(self.get_token_embeddings, split_embedding_shards(self.checkpoint_.config.vocab_size))
        tensors = get_trained_tensors(self.model_, self.checkpoint_)
        labels = [str(label) for label in self.classes_]
        block_count = len(self.model_.encoder.blocks)
        save_checkpoint(Path(folder), self.checkpoint_, embedding_shards, tensors, block_count, labels, other_heads)

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray:
        """Return the token count of each of `texts` divided by the maximum. A text above 1 is truncated."""
        return self.checkpoint_.compute_length_ratios(self._clean_texts(texts), self.settings.max_length)

    def get_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "length": self.row_length,
            "checkpoint": Files(self.save_checkpoint),
        }

    @classmethod
    def from_state(cls, classes: list[Any], length: int, checkpoint: Path) -> Self:
        self = cls(checkpoint)  # type: ignore[call-arg]  # Each paper's subclass has default settings.
        self.settings, self.classes_ = replace(self.settings, max_length=length), np.array(classes)
        self.checkpoint_ = Checkpoint(str(checkpoint), checkpoint)
        self.checkpoint_.check()
        self.active_token_ids_, self.inactive_decay_factor_ = np.arange(1), 1.0
        encoder = load_encoder(self.checkpoint_, token_ids=self.active_token_ids_)
        self._set_inference_model(
            load_classification_model(self.checkpoint_, encoder, len(classes), 0, 0, range(len(classes)))
        )
        return self

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        if self.settings.early_stopping_patience and not validation:
            raise InputError(
                "`early_stopping_patience` needs validation data, and this model is fitted without any. "
                f"Received: {self.settings.early_stopping_patience}. Leave it unset."
            )
        self.checkpoint_ = Checkpoint.find(self.start)
        self.checkpoint_.check()
        self.head_output_indices_ = self._match_head_outputs()
        self.precision_ = devices.resolve_precision(self.settings.precision)
        trained_model = self._train(training, validation)

        encoder = create_empty_encoder(trained_model.encoder.config)
        model = ClassificationModel(encoder, len(self.classes_), self.settings.head_dropout)
        for weight, source in zip(model.weights, trained_model.weights, strict=True):
            weight.assign(kernels.read_tensor(source))
        self._set_inference_model(model)

    def _set_inference_model(self, model: ClassificationModel) -> None:
        self.model_ = model
        self._active_embeddings = kernels.read_array(self.model_.encoder.word_embeddings)
        self._inference_step = steps.create_inference_step(self.model_, devices.uses_static_shapes())

    def _match_head_outputs(self) -> list[int]:
        """Return each class's output index in the head of `start`, or an empty list if that head is not reused."""
        head_labels, classes = self.checkpoint_.labels, self.classes_.tolist()
        requested_labels = [str(label if self.label_map is None else self.label_map.get(label)) for label in classes]
        if set(requested_labels) <= set(head_labels) and len(set(requested_labels)) == len(requested_labels):
            return [head_labels.index(label) for label in requested_labels]
        if self.label_map is not None:
            head_description = (
                f"The head of {self.start} has {head_labels}"
                if head_labels
                else f"{self.start} has no classification head"
            )
            raise InputError(
                f"`label_map` must map each of {classes} to a different label of the checkpoint. "
                f"{head_description}. Received: {dict(self.label_map)}"
            )
        if head_labels:
            logger.warning(
                f"The head of {self.start} has the labels {head_labels}, not {classes}, so its output layer is new."
            )
        return []

    def _train(self, training: Examples, validation: Examples | None) -> ClassificationModel:
        settings, checkpoint = self.settings, self.checkpoint_
        tokenized = self._tokenize(training.texts + (validation.texts if validation else []))
        self.active_token_ids_ = find_active_token_ids(tokenized)
        sequences = [np.searchsorted(self.active_token_ids_, token_ids) for token_ids in tokenized]

        # Padding the embedding matrix with unused rows lets fits with similar vocabularies share one compilation.
        row_multiple = STATIC_VOCABULARY_MULTIPLE if devices.uses_static_shapes() else 1
        token_ids = np.resize(self.active_token_ids_, round_up(len(self.active_token_ids_), row_multiple))
        with use_seed(self.seed), devices.get_strategy_scope():
            encoder = load_encoder(checkpoint, self.precision_, token_ids, settings.layers)
            model = load_classification_model(
                checkpoint, encoder, len(self.classes_), settings.head_dropout, self.seed, self.head_output_indices_
            )

        def create_batch(batch: PackedBatch, indices: np.ndarray, _: np.random.Generator) -> Any:
            sample_weights = np.full(len(indices), 1 / len(indices), np.float32)
            return (
                batch.inputs,
                batch.scatter_to_slots(training.targets[indices]),
                batch.scatter_to_slots(sample_weights),
            )

        callbacks = []
        if validation:
            predict_batch = steps.create_inference_step(model, devices.uses_static_shapes())
            predict_validation = partial(self._compute_probabilities, predict_batch, sequences[len(training.texts) :])
            callbacks.append(MacroF1(predict_validation, validation.targets, settings.thresholded))
            if settings.early_stopping_patience:
                callbacks.append(create_early_stopping(settings.early_stopping_patience))
        trainer = Trainer(settings, sequences[: len(training.texts)], self.row_length)
        self.history_ = trainer.fit(model, self._create_loss(), create_batch, callbacks, self.seed)
        self.best_epoch_ = callbacks[0].best_epoch if callbacks else settings.epochs
        if settings.early_stopping_patience:
            logger.info(
                f"Trained {len(self.history_['loss'])} of at most {settings.epochs} epochs, and kept epoch "
                f"{self.best_epoch_}, which has the best validation macro F1."
            )
        self.inactive_decay_factor_ = trainer.compute_decay_factor(self.best_epoch_)
        return model

    def _create_loss(self) -> keras.losses.Loss:
        return keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        require_unforked_runtime()
        probabilities = []
        for start in range(0, len(texts), INFERENCE_CHUNK_SIZE):
            chunk = texts[start : start + INFERENCE_CHUNK_SIZE]
            with progress.use_span(start / len(texts), (start + len(chunk)) / len(texts)):
                probabilities.append(self._predict_chunk(chunk))
        return np.concatenate(probabilities)

    def _predict_chunk(self, texts: list[str]) -> np.ndarray:
        """Return the probabilities of `texts`. Their token embeddings are read and copied to the device once."""
        sequences = self._tokenize(texts)
        token_ids = find_active_token_ids(sequences)
        embeddings = self.get_token_embeddings(token_ids)
        if devices.uses_static_shapes():  # JAX compiles the lookup for each size, so sizes are powers of two.
            embeddings = np.pad(embeddings, ((0, (1 << len(embeddings).bit_length()) - len(embeddings)), (0, 0)))
        embeddings = keras.ops.convert_to_tensor(embeddings)

        def predict_batch(inputs: dict[str, np.ndarray]) -> Any:
            inputs_embeds = keras.ops.take(
                embeddings, np.searchsorted(token_ids, inputs["token_ids"]).astype(np.int32), axis=0
            )
            return self._inference_step({**inputs, "inputs_embeds": inputs_embeds})

        return self._compute_probabilities(predict_batch, sequences, progress.report_fraction)

    @property
    def row_length(self) -> int:
        """The maximum sequence length in tokens, after the checkpoint's own limit is applied."""
        return self.checkpoint_.resolve_max_length(self.settings.max_length)

    def _tokenize(self, texts: list[str]) -> list[np.ndarray]:
        return self.checkpoint_.tokenize(texts, self.settings.max_length)

    def _compute_probabilities(
        self,
        predict_batch: Callable[[Any], Any],
        sequences: Sequence[np.ndarray],
        report_progress: progress.Listener = lambda fraction: None,
    ) -> np.ndarray:
        logits = np.empty((len(sequences), len(self.classes_)), np.float32)
        batches = list(iter_inference_batches(sequences, self.row_length))
        # `pairwise` starts the next batch before this one's output is awaited, which keeps a GPU busy.
        outputs = pairwise(chain((predict_batch(batch.inputs) for batch in batches), [None]))
        for batch_number, (batch, (output, _)) in enumerate(zip(batches, outputs, strict=True), 1):
            is_filled = batch.text_indices != EMPTY
            logits[batch.text_indices[is_filled]] = np.asarray(output)[is_filled]
            report_progress(batch_number / len(batches))
        return softmax(logits, axis=1)


def find_active_token_ids(sequences: Sequence[np.ndarray]) -> np.ndarray:
    """Return the sorted unique token ids in `sequences`."""
    return np.unique(np.concatenate(sequences))
