"""Section 3.2: masked language modelling on the task's texts, before fine-tuning."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from common.estimators.classifier import validate_texts
from common.seeds import DEFAULT_SEED
from common.transformer import masked_lm
from common.transformer.settings import MaskedLMConfig
from wlvrit.cleaning import describe_emoji
from wlvrit.settings import LANGUAGE_MODELLING


def adapt_language(
    start: str | Path,
    texts: Iterable[str],
    folder: str | Path,
    settings: MaskedLMConfig = LANGUAGE_MODELLING,
    seed: int = DEFAULT_SEED,
) -> dict[str, Any]:
    """Continue the masked language model pretraining of a checkpoint on `texts`.

    Args:
        start: The base checkpoint: a Hugging Face model id or a directory.
        texts: The raw texts, which are cleaned as in `WlvritClassifier`.
        folder: The output directory of the adapted checkpoint. It must be new or empty.
        settings: The training hyperparameters.
        seed: The seed of masking, dropout and shuffling.

    Returns:
        The training summary, as JSON values.
    """
    cleaned_texts = [describe_emoji(text) for text in validate_texts(texts)]
    return masked_lm.pretrain_masked_lm(start, cleaned_texts, folder, settings, seed)
