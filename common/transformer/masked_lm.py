"""Masked language modelling: continued pretraining of an encoder on new text. Devlin et al., 2019."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from common.errors import InputError
from common.seeds import DEFAULT_SEED
from common.training import devices, kernels
from common.training.seeding import use_seed
from common.transformer.checkpoint import Checkpoint
from common.transformer.checkpoint_writer import check_output_directory, save_checkpoint
from common.transformer.loading import get_trained_tensors, load_masked_language_model
from common.transformer.packing import EMPTY, PackedBatch, round_up
from common.transformer.settings import MaskedLMConfig
from common.transformer.training import Trainer
from common.validation import require_type

# The probabilities that a selected token becomes the mask token or a random token. Otherwise it is unchanged.
MASK_TOKEN_PROBABILITY = 0.8
RANDOM_TOKEN_PROBABILITY = 0.1


def pretrain_masked_lm(
    start: str | Path, texts: Sequence[str], directory: str | Path, settings: MaskedLMConfig, seed: int = DEFAULT_SEED
) -> dict[str, Any]:
    """Train a checkpoint to predict masked tokens, and save it with all its heads.

    Args:
        start: The base checkpoint: a Hub model id or a directory. It must have a masked-LM head.
        texts: The unlabelled training texts.
        directory: A new or empty output directory.
        settings: The hyperparameters.
        seed: Seeds the masks, dropout and the order of the examples.

    Returns:
        A JSON-serializable training summary: the checkpoint revision, the precision and the history.
    """
    require_type("settings", settings, MaskedLMConfig)
    checkpoint = Checkpoint.find(start)
    checkpoint.check()
    checkpoint.check_masked_lm_head()
    check_output_directory(Path(directory))
    sequences = checkpoint.tokenize(texts, settings.max_length) if texts else []
    if all(np.isin(token_ids, checkpoint.text_encoder.special_token_ids).all() for token_ids in sequences):
        raise InputError(
            f"`texts` must contain at least one token in the vocabulary of {checkpoint.name}. "
            f"Received {len(sequences)} texts with only special or unknown tokens."
        )

    precision = devices.resolve_precision(settings.precision)
    with use_seed(seed), devices.get_strategy_scope():
        model = load_masked_language_model(checkpoint, precision, settings.layers)

    def create_batch(batch: PackedBatch, _: np.ndarray, rng: np.random.Generator) -> Any:
        inputs = mask_batch(batch, checkpoint, settings, rng)
        is_selected = inputs["output_positions"] != EMPTY
        return inputs, inputs["target_ids"], (is_selected / max(is_selected.sum(), 1)).astype(np.float32)

    trainer = Trainer(settings, sequences, checkpoint.resolve_max_length(settings.max_length))
    history = trainer.fit(model, _IdentityLoss(reduction="sum"), create_batch, [], seed)
    embedding_shards = map(kernels.read_array, model.embedding_shards)
    save_checkpoint(
        Path(directory), checkpoint, embedding_shards, get_trained_tensors(model, checkpoint), len(model.encoder.blocks)
    )
    return {"checkpoint_revision": checkpoint.revision, "precision": precision, "history": history}


def mask_batch(
    batch: PackedBatch, checkpoint: Checkpoint, settings: MaskedLMConfig, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Select the tokens to predict, and mask them.

    Args:
        batch: The unmasked batch.
        checkpoint: The source of the tokenizer.
        settings: Its `mask_share` is the probability that a token is selected.
        rng: The random generator.

    Returns:
        The inputs of `batch` with masked `token_ids`. `output_positions` holds the columns of the selected tokens
        and `target_ids` their original ids; both are (rows, slots).
    """
    text_encoder = checkpoint.text_encoder
    inputs, token_ids = batch.inputs, batch.inputs["token_ids"]
    is_maskable = (inputs["segments"] != EMPTY) & ~np.isin(token_ids, text_encoder.special_token_ids)
    # Random numbers are drawn for maskable tokens in text order, so that the masks do not depend on the packing.
    text_indices = np.take_along_axis(batch.text_indices, inputs["segments"], axis=1)[is_maskable]
    mask_draw, replacement_draw, random_token_draw = draws = np.ones((3, *token_ids.shape))
    draws[:, is_maskable] = rng.random((3, len(text_indices)))[:, np.argsort(np.argsort(text_indices, kind="stable"))]
    is_selected = mask_draw < settings.mask_share
    masked_ids = np.select(
        [
            is_selected & (replacement_draw < MASK_TOKEN_PROBABILITY),
            is_selected & (replacement_draw < MASK_TOKEN_PROBABILITY + RANDOM_TOKEN_PROBABILITY),
        ],
        [text_encoder.mask_token_id, random_token_draw * text_encoder.vocab_size],
        token_ids,
    )
    # A full row exceeds `slot_multiple` (mean + 4 standard deviations) once in thousands of batches, so shapes are few.
    expected_count = token_ids.shape[1] * settings.mask_share
    slot_multiple = round_up(math.ceil(expected_count + 4 * math.sqrt(expected_count)), 8)
    slot_count = round_up(max(int(is_selected.sum(axis=1).max()), 1), slot_multiple)
    columns = np.argsort(~is_selected, axis=1, kind="stable")[:, :slot_count].astype(np.int32)
    output_positions = np.where(np.take_along_axis(is_selected, columns, axis=1), columns, EMPTY)
    target_ids = np.take_along_axis(token_ids, columns, axis=1)
    return {
        **inputs,
        "token_ids": masked_ids.astype(np.int32),
        "output_positions": output_positions,
        "target_ids": target_ids,
    }


class _IdentityLoss(keras.losses.Loss):
    """The loss for a model whose outputs are already per-token losses."""

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return y_pred
