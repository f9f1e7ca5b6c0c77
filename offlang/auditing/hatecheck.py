"""HateCheck: functional tests for hate speech detection (Röttger et al., 2021; German: Röttger et al., 2022)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from common.data.datasets import load_table
from common.errors import InputError
from offlang.model.model import Model
from offlang.prediction import iter_prediction_batches

LANGUAGES = ("en", "de")
GROUP_MENTION_FUNCTIONALITIES = ("ident_neutral_nh", "ident_pos_nh")
# Non-hateful cases with profanity, abuse or slurs, which an offensive language classifier may correctly flag.
OFFENSIVE_NON_HATE_FUNCTIONALITIES = (
    "profanity_nh", "target_obj_nh", "target_indiv_nh", "target_group_nh", "slur_homonym_nh", "slur_reclaimed_nh",
    "counter_quote_nh",
)  # fmt: skip


def load_suite(language: str, data_dir: Path | None) -> pd.DataFrame:
    """Return the test cases for `language`, read from `data_dir` or downloaded."""
    if language not in LANGUAGES:
        raise InputError(f"--lang must be one of {', '.join(LANGUAGES)}. Received: {language}")
    return load_table(f"hatecheck-{language}", "test", data_dir, "functionality", "target_ident")


def run_suite(model: Model, suite: pd.DataFrame) -> dict[str, Any]:
    """Evaluate `model` on the test cases of `suite`.

    Returns:
        The `hatecheck` section of an audit: recall (`hate_caught`) and the false positive rate on neutral or positive
        group mentions (`false_alarms`), overall and per group, and accuracy against the gold label per functionality.
        `roc_auc` is that of the positive labels' total probability against the gold label, over all cases.
    """
    scores, is_flagged = _predict_scores_and_flags(model, list(suite["test_case"]))
    suite = suite.assign(flagged=is_flagged, hateful=suite["label_gold"] == "hateful")
    mention_cases = suite[suite["functionality"].isin(GROUP_MENTION_FUNCTIONALITIES)]
    hateful_cases = suite[suite["hateful"]]
    return {
        "n": len(suite),
        "roc_auc": float(roc_auc_score(suite["hateful"], scores)),
        "hate_caught": _estimate_rate(hateful_cases["flagged"]),
        "false_alarms": _estimate_rate(mention_cases["flagged"]),
        "functions": {
            name: {
                "hateful": bool(cases["hateful"].all()),
                "rude_without_hate": name in OFFENSIVE_NON_HATE_FUNCTIONALITIES,
                "accuracy": _estimate_rate(cases["flagged"] == cases["hateful"]),
            }
            for name, cases in suite.groupby("functionality", sort=False)
        },
        "groups": {
            name: {
                "false_alarms": _estimate_rate(cases["flagged"]),
                "hate_caught": _estimate_rate(hateful_cases["flagged"][hateful_cases["target_ident"] == name]),
            }
            for name, cases in mention_cases.groupby("target_ident", sort=False)
        },
    }


def _predict_scores_and_flags(model: Model, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the total probability of the positive labels for each of `texts`, and whether one is predicted."""
    probabilities = np.concatenate(
        [model.compute_probabilities(batch) for batch in iter_prediction_batches(texts, len(texts))]
    )
    scores = probabilities[:, np.isin(model.classes_, model.positive_)].sum(axis=1)
    return scores, np.isin(model.decide_labels(probabilities), model.positive_)


def _estimate_rate(outcomes: Any) -> dict[str, Any]:
    """Return the mean of the boolean `outcomes`, with its 95% Wilson confidence interval."""
    interval = binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(method="wilson")
    return {"n": len(outcomes), "share": float(np.mean(outcomes)), "interval": list(map(float, interval))}
