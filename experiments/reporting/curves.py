"""Learning curves, deduplicated across the records that share a training run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from experiments.reporting import tables
from experiments.reporting.results import ResultRecord, list_training_summaries

# The steps before fine-tuning on the target data, by their key in a training summary.
_UPSTREAM_STEP_TITLES = {
    "english": "English fine-tuning",
    "language_modelling": "masked language modelling",
    "joint": "multilingual multi-task fine-tuning",
}


@dataclass(frozen=True)
class LearningCurve:
    """One training run's metrics by epoch. Epochs count from 1.

    Attributes:
        loss: The training loss.
        validation_f1: The validation macro F1, or empty without a validation split.
        best_epoch: The epoch whose weights were restored, if any.
        lr_reduction_epochs: The epochs after which the learning rate was reduced on plateau.
    """

    loss: tuple[float, ...]
    validation_f1: tuple[float, ...]
    best_epoch: int | None
    lr_reduction_epochs: tuple[int, ...]


def collect_learning_curves(records: Sequence[ResultRecord]) -> dict[str, tuple[LearningCurve, ...]]:
    """Return the curves of each set of folds or members in `records`, keyed by the names of the models that use it."""
    names_by_curves: dict[tuple[LearningCurve, ...], list[str]] = {}
    for name, record in zip(tables.format_record_names(records), records, strict=True):
        summaries = list_training_summaries(record)
        for step, title in _UPSTREAM_STEP_TITLES.items():
            if step in summaries[0]:
                names_by_curves.setdefault((_build_curve(summaries[0][step]),), [f"{title} of {name}"])
        if "history" in summaries[0]:
            names_by_curves.setdefault(tuple(map(_build_curve, summaries)), []).append(name)
    # A model that is also a member of an ensemble shares the ensemble's plot.
    for subset in list(names_by_curves):
        if superset := next((curves for curves in names_by_curves if set(subset) < set(curves)), None):
            names_by_curves[superset] = names_by_curves.pop(subset) + names_by_curves[superset]
    return {", ".join(names): curves for curves, names in names_by_curves.items()}


def _build_curve(training_summary: dict[str, Any]) -> LearningCurve:
    history = training_summary["history"]
    rate_pairs = pairwise(history.get("learning_rate", ()))
    return LearningCurve(
        loss=tuple(history["loss"]),
        validation_f1=tuple(history.get("val_macro_f1", ())),
        best_epoch=training_summary.get("best_epoch"),
        lr_reduction_epochs=tuple(epoch for epoch, (rate, next_rate) in enumerate(rate_pairs, 1) if next_rate < rate),
    )
