"""False positives and recall on long posts, which are built by joining labelled comments."""

from collections.abc import Sequence
from itertools import compress, product
from typing import Any

import numpy as np

from common import progress
from common.seeds import DEFAULT_SEED
from offlang.evaluation import predict_flags
from offlang.files.labelled import LabelledRow
from offlang.model.limits import MAX_COMMENT_CHARACTERS
from offlang.model.model import Model

COMMENT_COUNTS = (4, 20)
POST_COUNT = 200
# An offensive comment is clear if its probability, alone, is above this. With noisy labels, a calibrated model has few
# such comments, so its highest-scored flagged ones complete the minimum count.
CLEAR_PROBABILITY, MIN_CLEAR_COUNT = 0.9, 10
_MAX_SAMPLED_COMMENTS = 1000


def measure_long_posts(model: Model, rows: Sequence[LabelledRow], post_count: int = POST_COUNT) -> dict[str, Any]:
    """Return the `long_posts` section of an audit.

    For each length and separator, `post_count` posts join random harmless comments of `rows`. For recall, a clearly
    offensive comment replaces one of them, at a random index. A rate is None if `rows` has too few such comments.
    """
    generator = np.random.default_rng(DEFAULT_SEED)

    def sample_texts(is_positive: bool) -> list[str]:
        texts = dict.fromkeys(row.text for row in rows if (row.label in model.positive_) == is_positive)
        candidates = [text for text in texts if len(text) < MAX_COMMENT_CHARACTERS / max(COMMENT_COUNTS)]
        return [candidates[index] for index in generator.permutation(len(candidates))[:_MAX_SAMPLED_COMMENTS]]

    def compute_flagged_fraction(texts: list[str]) -> float | None:
        with progress.use_span(0, 0):
            return float(predict_flags(model, texts).mean()) if texts else None

    harmless_texts, offensive_texts = sample_texts(False), sample_texts(True)
    clear_texts, min_probability = _select_clear_texts(model, offensive_texts)

    results, cases = [], list(product(COMMENT_COUNTS, ("\n", " ")))
    for comment_count, separator in cases:
        harmless_posts, offensive_posts = [], []
        for _ in range(post_count if len(harmless_texts) >= comment_count else 0):
            texts = [harmless_texts[index] for index in generator.choice(len(harmless_texts), comment_count, False)]
            harmless_posts.append(separator.join(texts))
            if clear_texts:
                texts[generator.integers(comment_count)] = clear_texts[generator.integers(len(clear_texts))]
                offensive_posts.append(separator.join(texts))
        results.append(
            {
                "comments": comment_count,
                "line_breaks": separator == "\n",
                "n": len(harmless_posts),
                "false_positive_rate": compute_flagged_fraction(harmless_posts),
                "recall": compute_flagged_fraction(offensive_posts),
            }
        )
        progress.report_fraction(len(results) / len(cases))
    return {
        "harmless": len(harmless_texts),
        "clear": len(clear_texts),
        "min_clear_probability": min_probability,
        "seen": int(model.has_seen(harmless_texts).sum()),
        "false_positive_rate": compute_flagged_fraction(harmless_texts),
        "posts": results,
    }


def _select_clear_texts(model: Model, offensive_texts: list[str]) -> tuple[list[str], float | None]:
    """Return the clear ones of `offensive_texts`, and the lowest of their positive probabilities."""
    with progress.use_span(0, 0):
        probabilities = model.compute_probabilities(offensive_texts)
    scores = probabilities @ [label in model.positive_ for label in model.classes_.tolist()]
    is_clear = scores > CLEAR_PROBABILITY
    is_clear[np.argsort(-scores, kind="stable")[:MIN_CLEAR_COUNT]] = True
    is_clear &= np.isin(model.decide_labels(probabilities), model.positive_)
    return list(compress(offensive_texts, is_clear)), min(scores[is_clear].tolist(), default=None)
