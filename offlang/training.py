"""Training a model on labelled comments, and evaluating it on a holdout split."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from common import progress
from common.errors import InputError
from common.seeds import require_seed
from offlang import evaluation
from offlang.files.hints import format_option
from offlang.files.table import FileOptions
from offlang.methods.registry import MethodSpec, get_method
from offlang.model import model_io
from offlang.model.labels import find_assumed_positive_label, format_labels
from offlang.model.model import Model, validate_comments
from offlang.model.text_hashes import TextHashes
from offlang.model.training_set import TrainingSet
from offlang.report import training_notices
from offlang.training_data import Corrections, Row, read_training_rows

logger = logging.getLogger("offlang")

HOLDOUT_FOLD_COUNT = 5
MAX_HOLDOUT_ROWS = 10_000
# One for the holdout split, and one for validation.
MIN_ELIGIBLE_GROUPS_PER_CLASS = 2


def train(
    data: str | Path | Iterable[str | Path],
    labels: Iterable[Any] | None = None,
    *,
    out: str | Path | None = None,
    skip_unlabelled: bool = False,
    corrections: Corrections | None = None,
    **options: Any,
) -> Model:
    """Train a model, evaluate it on a holdout split, and optionally save it.

    The holdout split is 20% of the distinct examples, or about 10,000 if that is fewer. It is stratified, shares no
    near-duplicates with the training split, and is not used for calibration or threshold selection. It excludes the
    corrections, and the training texts of a saved model that is the `checkpoint`. After the evaluation, `ngram`,
    `naive-bayes`, `svm` and `random-forest` are fitted again on all examples.

    The `offlang` logger warns of duplicates with conflicting labels, an assumed positive label such as 1, a
    `target_precision` that the data cannot support, and corrections that the model contradicts.

    Args:
        data: The path of a labelled file ("-" is standard input), or several paths. With `labels`, the texts.
        labels: One label per text, if `data` holds texts. Labels that differ only in case or whitespace are merged.
        out: The directory in which to save the model. It must be new, empty or a saved model, which is replaced.
            With None, the model is not saved.
        skip_unlabelled: Whether to skip an example without a label, instead of raising.
        corrections: A labelled file, or a mapping from texts to labels. Each text is added to the training split with
            a higher weight, and its label overrides that of its duplicates. The last correction of a text applies.
        **options: The parameters of `Model`: `method`, `positive`, `target_precision`, `checkpoint`, `vectors`,
            `settings`, `seed`, `identity_terms` and `identity_examples`.
            For files, also the fields of `FileOptions`: `text_column`, `label_column`,
            `format`, `encoding`, `delimiter`, `quoting`, `header`, `sheet`, `json_array`, `rename`, `drop_label` and
            `label_threshold`.

    Returns:
        The fitted `Model`. Its `description_["held_out"]` holds the holdout metrics, with the keys of `evaluate`
        except `seen` and `unseen`, and `refitted`: whether the model was then fitted again on all examples.

    Raises:
        InputError: If the data, `out` or an option is invalid, or a class has too few distinct texts.
    """
    model = Model(**{name: options.pop(name) for name in Model().get_params() if name in options})
    file_options = FileOptions(**options)
    if labels is not None and options and not isinstance(corrections, str | Path):
        raise InputError(f"`{next(iter(options))}` applies to files, but `data` holds texts. Remove that option.")
    method = get_method(model.method)
    require_seed(model.seed)
    if out is not None:
        model_io.check_model_directory(Path(out))
    rows, correction_rows = read_training_rows(data, labels, corrections, file_options, skip_unlabelled)
    rows += correction_rows
    texts = validate_comments(row.text for row in rows)
    examples = TrainingSet.build(
        texts, [row.label for row in rows], method.min_examples_per_class, len(correction_rows)
    )
    _log_conflicts(examples, rows)
    _validate_class_counts(examples, rows, method)
    examples = _reserve_checkpoint_rows(examples, model.checkpoint if method.default_checkpoint else None)
    _log_assumed_polarity(examples, model.positive)
    model = _fit_and_evaluate_model(model, method, examples)
    _log_unlearned_corrections(model, examples, rows)
    if notice := training_notices.format_unsupported_precision_notice(model.description_):
        logger.warning("%s", notice)
    if out is not None:
        model.save(out)
    return model


def _fit_and_evaluate_model(model: Model, method: MethodSpec, examples: TrainingSet) -> Model:
    fold_count = max(HOLDOUT_FOLD_COUNT, sum(examples.count_eligible_groups().values()) // MAX_HOLDOUT_ROWS)
    training, holdout = map(examples.take, examples.splitter.create_folds(examples.labels, fold_count, model.seed)[0])

    fit_end_fraction, evaluation_end_fraction = (0.45, 0.5) if method.is_refitted else (0.95, 1.0)
    with progress.use_span(0, fit_end_fraction):
        model.fit_training_set(training)
    with progress.use_span(fit_end_fraction, evaluation_end_fraction):
        predictions = evaluation.predict_labels(model, holdout.texts)
        holdout_metrics = evaluation.compute_metrics(model, holdout.labels, predictions)
    if method.is_refitted:
        with progress.use_span(evaluation_end_fraction, 1):
            model = clone(model).fit_training_set(examples)
    model.description_["held_out"] = {**holdout_metrics, "refitted": method.is_refitted}
    return model


def _validate_class_counts(examples: TrainingSet, rows: list[Row], method: MethodSpec) -> None:
    group_counts = examples.count_eligible_groups()
    for label in dict.fromkeys(row.label for row in rows):
        if (distinct_count := group_counts.get(label, 0)) < method.min_examples_per_class:
            qualifier = " outside the corrections" if examples.splitter.is_training_only.any() else ""
            raise InputError(
                f"The label {format_labels([label])} has too few distinct comments{qualifier}: {distinct_count}. "
                f"{method.name} requires {method.min_examples_per_class} per class for training and evaluation. "
                f"Add examples, remove the class with {format_option('--drop-label', label)}, or merge it into "
                "another with --rename."
            )


def _reserve_checkpoint_rows(examples: TrainingSet, checkpoint: str | Path | None) -> TrainingSet:
    """Return `examples`, without holding out those that the saved model `checkpoint` was trained on."""
    is_seen = TextHashes.read_from_checkpoint(checkpoint).contains_texts(examples.texts)
    if not is_seen.any():
        return examples
    examples = examples.reserve_for_training(is_seen)
    summary = f"The --checkpoint model was trained on {is_seen.sum():,} of the {len(is_seen):,} comments"
    for label, group_count in examples.count_eligible_groups().items():
        if group_count < MIN_ELIGIBLE_GROUPS_PER_CLASS:
            raise InputError(
                f"{summary}, so they cannot be held out. Evaluation requires {MIN_ELIGIBLE_GROUPS_PER_CLASS} new "
                f"distinct comments per class, and the label {format_labels([label])} has {group_count}. "
                "Add new comments, or train from the base checkpoint of that model."
            )
    logger.info("%s. Only the others are held out.", summary)
    return examples


def _log_conflicts(examples: TrainingSet, rows: list[Row]) -> None:
    conflicts = [
        [(rows[index].location, examples.labels[index]) for index in indices] for indices in examples.find_conflicts()
    ]
    if conflicts:
        logger.warning("%s", training_notices.format_conflict_notice(conflicts))


def _log_assumed_polarity(examples: TrainingSet, requested_labels: Any) -> None:
    classes = list(dict.fromkeys(examples.labels))
    if (positive_label := find_assumed_positive_label(classes, requested_labels)) is None:
        return
    indices = np.flatnonzero(examples.splitter.is_representative).tolist()
    texts = [
        examples.texts[index] for index in indices if examples.labels[index] == positive_label and examples.keys[index]
    ]
    classes.remove(positive_label)
    logger.warning("%s", training_notices.format_polarity_notice(positive_label, classes[0], texts[:2]))


def _log_unlearned_corrections(model: Model, examples: TrainingSet, rows: list[Row]) -> None:
    corrections = [rows[index] for index in np.flatnonzero(examples.repeat_counts > 1)]
    if not corrections:
        return
    with progress.use_span(1, 1):
        predictions = evaluation.predict_labels(model, [row.text for row in corrections])
    if locations := [row.location for row, label in zip(corrections, predictions, strict=True) if label != row.label]:
        logger.warning("%s", training_notices.format_unlearned_corrections_notice(locations, len(corrections)))
