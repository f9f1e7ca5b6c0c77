"""Resolution of a transformer's base checkpoint, and of the label mapping that reuses its classification head."""

import logging
from pathlib import Path
from typing import Any

from common.errors import InputError
from common.transformer.checkpoint import Checkpoint
from offlang.model.labels import find_positive_labels, normalize_label
from offlang.model.model_io import DESCRIPTION_FILE, find_checkpoints, read_description

logger = logging.getLogger("offlang")


def resolve_base_checkpoint(
    requested_checkpoint: str | Path | None,
    default_checkpoint: str,
    requires_labels: bool,
    classes: list[Any],
    positive: list[Any],
) -> tuple[Checkpoint, dict[Any, str] | None]:
    """Find and validate the checkpoint to fine-tune.

    Args:
        requested_checkpoint: The value of `--checkpoint`: a Hugging Face model name or directory, or a saved model.
        default_checkpoint: The checkpoint to use if none is requested.
        requires_labels: Whether the checkpoint must have a trained classification head, as for `+tl`.
        classes: The labels of the training data.
        positive: The positive labels among `classes`.

    Returns:
        The checkpoint, and the map from `classes` to its labels, or None if some class has no match.
    """
    hint = "Train a transformer on other comments first, such as English ones, and pass it as --checkpoint."
    if requires_labels and requested_checkpoint is None:
        raise InputError(f"+tl requires a saved model as --checkpoint. {hint}")
    name = str(Path(requested_checkpoint).expanduser()) if requested_checkpoint else default_checkpoint
    source_positive = None
    if Path(name, DESCRIPTION_FILE).exists():
        source_positive, directories = read_description(Path(name))["positive"], find_checkpoints(Path(name))
        if not directories:
            raise InputError(f"The model {name} contains no transformer checkpoint. {hint}")
        if len(directories) > 1:
            logger.info("Fine-tuning from the first of the %d members of %s.", len(directories), name)
        checkpoint = Checkpoint(name, directories[0])
    else:
        checkpoint = Checkpoint.find(name)
    checkpoint.check()
    if requires_labels and not checkpoint.labels:
        raise InputError(f"+tl requires a saved model as --checkpoint, but {name} has no classification head. {hint}")
    source_positive = find_positive_labels(checkpoint.labels, source_positive)
    return checkpoint, _build_label_map(classes, positive, checkpoint.labels, source_positive)


def _build_label_map(
    target_labels: list[Any], target_positive: list[Any], source_labels: list[str], source_positive: list[str]
) -> Any:
    """Match binary labels by polarity, and others by name. Return None if a target label has no match."""
    if len(target_labels) == len(source_labels) == 2 and source_positive:
        polarity_to_source = {label in source_positive: label for label in source_labels}
        return {label: polarity_to_source[label in target_positive] for label in target_labels}
    key_to_source = {normalize_label(label): label for label in source_labels}
    label_map = {label: key_to_source.get(normalize_label(label)) for label in target_labels}
    return None if None in label_map.values() else label_map
