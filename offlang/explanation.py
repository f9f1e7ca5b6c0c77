"""Attribution of a prediction to the words of a text, in log-odds."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from scipy.special import logit

from common.batching import iter_bounded_batches
from common.errors import InputError
from common.text import UNSPACED_SCRIPTS
from offlang.model.labels import require_positive
from offlang.model.model import Model, resolve_model, validate_comments
from offlang.normalization import GRAPHEME_PATTERN
from offlang.normalization.markup import MARKUP_PATTERN
from offlang.prediction import BATCH_CHARACTERS, BATCH_ROWS

Span = tuple[int, int]

# A model without positive labels does not split a text, so the cost is quadratic in its length.
MAX_UNSEGMENTED_CHARACTERS = 5000
MAX_WINDOW_CHARACTERS = 1000
_EPSILON = 1e-12
# Differences between texts that are far below the threshold, in log-odds, are not evidence of offence.
_MIN_MARGIN = -3
_LETTERS = rf"[[\p{{L}}\p{{N}}]--{UNSPACED_SCRIPTS}][[\p{{L}}\p{{M}}\p{{N}}\p{{Cf}}]--{UNSPACED_SCRIPTS}]*+"
# A URL; an emoji, or a grapheme of a script without spaces; or a word, such as don't, f*ck or @name.
_WORD_PATTERN = regex.compile(
    rf"https?://[^\s\p{{Cs}}]*[^\s\p{{Cs}},.!?)]|(?=[\p{{So}}\p{{Extended_Pictographic}}{UNSPACED_SCRIPTS}]|.\ufe0f)(?:{GRAPHEME_PATTERN.pattern})"
    rf"|[@#]?{_LETTERS}(?:['’*$@_]++{_LETTERS})*+",
    regex.VERSION1,
)


class _Word(NamedTuple):
    match: regex.Match[str]
    segment_start: int
    segment_end: int
    segment_margin: float


def explain(model: Model | str | Path, text: str) -> dict[str, Any]:
    """Predict the label of a text, and attribute the prediction to its words.

    A word's `weight` is in log-odds of the `explained` labels. It is the mean of two effects: the decrease when the
    word is removed from its segment, and the margin by which the word alone exceeds the threshold, if its segment does
    too. The second keeps two insults from hiding each other.

    Args:
        model: A fitted `Model`, or the directory of a saved one.
        text: One comment. A model without positive labels accepts at most 5,000 characters.

    Returns:
        What `offlang explain --json` prints, by key:

        - `label`: the predicted label.
        - `scores`: the calibrated probability of each label.
        - `unknown_script`: whether the text is mostly in a script that the model was not trained on.
        - `explained`: the positive labels, or the predicted label if the model has none.
        - `threshold`: the decision threshold, or None if the model has no positive labels.
        - `window`: the `start` and `end` of the explained span: in a long text, about 1,000 characters around the
          most offensive segment.
        - `words`: the `word`, `start`, `end` and `weight` of each word in that window.

        Offsets count code points, so a word is `text[start:end]`.

    Raises:
        InputError: If the model is invalid, or `text` is not a string or is too long.
    """
    model = resolve_model(model)
    if not isinstance(text, str):
        raise InputError(f"`text` must be a string. Received: {text!r}")
    text, classes = validate_comments([text])[0], model.classes_.tolist()
    if len(text) > MAX_UNSEGMENTED_CHARACTERS:
        require_positive(model.positive_, classes, f"Explaining over {MAX_UNSEGMENTED_CHARACTERS:,} characters")
    probabilities = model.compute_probabilities([text])
    predicted_label = model.decide_labels(probabilities).tolist()[0]
    explained_labels = model.positive_ or [predicted_label]
    is_explained = np.array([label in explained_labels for label in classes])
    threshold = model.threshold_.value if model.threshold_ and model.positive_ else None

    def compute_margins(texts: Iterable[str]) -> np.ndarray:
        batches = iter_bounded_batches(texts, BATCH_ROWS, BATCH_CHARACTERS)
        scores = [score for batch in batches for score in model.predict_segment_proba(batch) @ is_explained]
        log_odds = logit(np.clip([0.5 if threshold is None else threshold, *scores], _EPSILON, 1 - _EPSILON))
        return np.maximum(log_odds[1:] - log_odds[0], _MIN_MARGIN)

    spans = model.find_segments(text)
    margins = compute_margins(text[start:end] for start, end in spans)
    window_start, window_end = _find_window(spans, margins, len(text))
    visible_text = MARKUP_PATTERN.sub(lambda tag: " " * len(tag[0]), text)
    words = [
        _Word(match, start, end, margin)
        for (start, end), margin in zip(spans, margins.tolist(), strict=True)
        if window_start <= start < window_end
        for match in _WORD_PATTERN.finditer(visible_text, start, end)
    ]
    # A word that cleaning removes has weight 0. It is skipped, as a segment can hold any number of such words.
    weights = np.zeros(len(words))
    if words:
        indices = np.flatnonzero(model.compute_length_ratios([word.match[0] for word in words]))
        weights[indices] = _compute_weights(text, [words[index] for index in indices], compute_margins)
    return {
        "label": predicted_label,
        "scores": dict(zip(map(str, classes), probabilities[0].tolist(), strict=True)),
        "unknown_script": bool(model.has_unknown_script([text])[0]),
        "explained": explained_labels,
        "threshold": threshold,
        "window": {"start": window_start, "end": window_end},
        "words": [
            {"word": word.match[0], "start": word.match.start(), "end": word.match.end(), "weight": weight}
            for word, weight in zip(words, weights.tolist(), strict=True)
        ],
    }


def _find_window(spans: list[Span], margins: np.ndarray, text_length: int) -> Span:
    """Return the span of the segments within `MAX_WINDOW_CHARACTERS` around the one with the highest margin."""
    if text_length <= MAX_WINDOW_CHARACTERS or not spans:
        return 0, text_length
    top_start, top_end = spans[margins.argmax()]
    radius = max(MAX_WINDOW_CHARACTERS - (top_end - top_start), 0) // 2
    nearby_spans = [(start, end) for start, end in spans if start >= top_start - radius and end <= top_end + radius]
    return nearby_spans[0][0], nearby_spans[-1][1]


def _compute_weights(
    text: str, words: list[_Word], compute_margins: Callable[[Iterable[str]], np.ndarray]
) -> np.ndarray:
    """Return the weight of each of `words`. `compute_margins` returns the log-odds of texts above the threshold."""
    segment_margins = np.array([word.segment_margin for word in words])
    occluded_margins = compute_margins(
        text[word.segment_start : word.match.start()] + text[word.match.end() : word.segment_end] for word in words
    )
    # Without its only word, a segment is no evidence for either side of the threshold.
    word_counts = Counter(word.segment_start for word in words)
    occluded_margins[[word_counts[word.segment_start] == 1 for word in words]] = 0
    isolated_margins = np.minimum(compute_margins(word.match[0] for word in words), segment_margins)
    return (segment_margins - occluded_margins + np.maximum(isolated_margins, 0)) / 2
