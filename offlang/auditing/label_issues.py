"""Detection of examples that are likely to be mislabelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from common.data.splits import count_distinct_per_class
from offlang.files.labelled import LabelledRow
from offlang.methods.registry import DEFAULT_METHOD, get_method
from offlang.model.deduplication_keys import compute_key
from offlang.model.model import Model
from offlang.prediction import iter_prediction_batches


def find_label_issues(model: Model, rows: Sequence[LabelledRow], max_issues: int) -> dict[str, Any]:
    """Find the rows whose label is not the argmax of the predicted probabilities.

    A model memorizes the label noise of its training set, so training rows get out-of-fold probabilities from
    cross-validation on `rows`: with the model's method if it is cheap to refit, and otherwise with the default method.

    Args:
        model: A fitted model.
        rows: Labelled examples.
        max_issues: Maximum number of rows to list.

    Returns:
        The `suspects` section of an audit. Its `rows` are in ascending order of the probability of their label.
    """
    texts, labels, classes = [row.text for row in rows], [row.label for row in rows], model.classes_.tolist()
    is_seen, scoring_model = model.has_seen(texts), None
    probabilities = np.full((len(rows), len(classes)), np.nan)
    if unseen_texts := [text for text, is_text_seen in zip(texts, is_seen, strict=True) if not is_text_seen]:
        probabilities[~is_seen] = np.concatenate(
            [model.compute_probabilities(batch) for batch in iter_prediction_batches(unseen_texts, len(unseen_texts))]
        )
    class_counts = count_distinct_per_class(list(map(compute_key, texts)), labels)
    min_count = get_method(DEFAULT_METHOD).min_examples_per_class
    if is_seen.any() and len(class_counts) == len(classes) and min(class_counts.values()) >= min_count:
        scoring_model = model if get_method(model.method).is_refitted else Model(DEFAULT_METHOD, model.positive_)
        probabilities[is_seen] = scoring_model.cross_val_predict_proba(texts, labels)[is_seen]

    targets = np.array([classes.index(label) for label in labels])
    label_probabilities, has_prediction = probabilities[np.arange(len(rows)), targets], ~np.isnan(probabilities[:, 0])
    issue_indices = np.flatnonzero(has_prediction & (probabilities.argmax(axis=1) != targets))
    return {
        "n": len(rows),
        "seen": int(is_seen.sum()),
        "seen_judged_by": scoring_model and scoring_model.method,
        "doubted": len(issue_indices),
        "rows": [
            {
                "line": rows[index].line_number,
                "label": labels[index],
                "likelier": classes[probabilities[index].argmax()],
                "score": float(label_probabilities[index]),
                "text": texts[index],
            }
            for index in issue_indices[np.argsort(label_probabilities[issue_indices], kind="stable")][:max_issues]
        ],
    }
