"""The published scores of both papers, and of the shared tasks' best entries."""

from brums import settings as brums_settings
from experiments.plans.leaderboard.rows import MALAYALAM, TEST_SET_MODELS
from experiments.plans.wlvrit_rows import HEADLINE_VARIANT
from experiments.reporting.published import PublishedScores
from wlvrit import settings as wlvrit_settings
from wlvrit.variants import VARIANTS


def _build_f1_scores(macro: str, weighted: str) -> dict[str, str]:
    return {"macro_f1": macro, "weighted_f1": weighted}


_GERMAN_ENCODING_NOTE = (
    "The entrants' test file had mis-encoded umlauts in 660 rows. Ours does not, which biases the comparison in our "
    "favour."
)
_DEV_UNSEEN_NOTE = "dev-unseen is dev without the 156 comments that are also in train."
# Macro F1 on the test sets, from a participant's copy of the leaderboard.
_BEST_2019_SCORES = {
    "hasoc2019-en": "0.7882",
    "hasoc2019-de": "0.6162",
    "hasoc2019-hi": "0.8149",
    "hasoc2019-en B": "0.5446",
    "hasoc2019-de B": "0.3468",
    "hasoc2019-hi B": "0.5812",
    "hasoc2019-en C": "0.5111",
    "hasoc2019-hi C": "0.5754",
}


def _build_note(dataset_task: str, sentence: str) -> str:
    return f"{sentence} {_GERMAN_ENCODING_NOTE}" if dataset_task.startswith("hasoc2019-de") else sentence


BRUMS = PublishedScores(
    metric="macro_f1",
    scores={
        ("hasoc2019-en", "bert", "test"): _build_f1_scores("0.7694", "0.8379"),
        ("hasoc2019-de", "bert", "test"): _build_f1_scores("0.5464", "0.7870"),
        ("hasoc2019-hi", "bert", "test"): _build_f1_scores("0.8025", "0.8030"),
    },
    notes={
        name: _build_note(name, f"The best entry of 2019 had macro F1 {score}.")
        for name, score in _BEST_2019_SCORES.items()
    },
    headline_models=("bert",),
    epochs={"bert": brums_settings.FINE_TUNING.epochs},
)

# Tables 1 to 5: precision, recall and F1 of the inoffensive class, the offensive one and their weighted mean; macro F1.
_WLVRIT_TABLES = {
    "random-forest": "0.93 0.99 0.96 0.92 0.68 0.78 0.93 0.93 0.93 0.87",
    "svm": "0.93 0.98 0.96 0.88 0.68 0.77 0.92 0.93 0.92 0.86",
    "naive-bayes": "0.90 0.98 0.94 0.88 0.53 0.66 0.90 0.90 0.89 0.80",
    "xlmr+tl": "0.91 0.96 0.94 0.77 0.59 0.67 0.89 0.89 0.89 0.80",
    "mbert+tl": "0.90 0.95 0.93 0.76 0.57 0.65 0.88 0.88 0.87 0.78",
    "xlmr": "0.89 0.98 0.93 0.79 0.40 0.53 0.88 0.88 0.86 0.74",
    "mbert": "0.88 0.97 0.92 0.78 0.38 0.51 0.86 0.87 0.85 0.72",
    "xlmr+tl+mse": "0.91 0.96 0.94 0.77 0.59 0.67 0.89 0.89 0.89 0.80",
    "mbert+tl+mse": "0.90 0.95 0.93 0.76 0.57 0.65 0.88 0.88 0.87 0.78",
    "xlmr+mse": "0.89 0.98 0.93 0.79 0.42 0.55 0.88 0.88 0.86 0.76",
    "mbert+mse": "0.88 0.97 0.92 0.78 0.40 0.53 0.87 0.87 0.85 0.74",
    "xlmr+tl+ase": "0.92 0.97 0.95 0.78 0.60 0.68 0.90 0.90 0.90 0.81",
    "mbert+tl+ase": "0.91 0.96 0.94 0.77 0.58 0.66 0.89 0.89 0.88 0.79",
    "xlmr+ase": "0.90 0.99 0.94 0.80 0.43 0.56 0.89 0.89 0.87 0.77",
    "mbert+ase": "0.89 0.98 0.93 0.79 0.41 0.54 0.88 0.88 0.86 0.75",
    "xlmr+tl+ase+lm": "0.94 0.99 0.97 0.82 0.63 0.69 0.93 0.93 0.93 0.85",
    "mbert+tl+ase+lm": "0.92 0.97 0.95 0.78 0.59 0.67 0.91 0.91 0.91 0.82",
    "xlmr+ase+lm": "0.91 0.99 0.95 0.81 0.44 0.56 0.90 0.90 0.88 0.78",
    "mbert+ase+lm": "0.890 0.99 0.94 0.80 0.42 0.55 0.89 0.89 0.87 0.76",
}
_WLVRIT_PER_CLASS_SCORES = {
    ("dravidian2020-ml", model, "dev"): values.split() for model, values in _WLVRIT_TABLES.items()
}

WLVRIT = PublishedScores(
    metric="weighted_f1",
    scores={key: _build_f1_scores(values[-1], values[-2]) for key, values in _WLVRIT_PER_CLASS_SCORES.items()},
    per_class_scores=_WLVRIT_PER_CLASS_SCORES,
    # The best traditional model, each encoder alone, and the submitted model.
    headline_models=("random-forest", "mbert", "xlmr", HEADLINE_VARIANT.name),
    epochs=dict.fromkeys(VARIANTS, wlvrit_settings.FINE_TUNING.epochs),
)

_ADVANTAGE_NOTE = "The model best has a newer encoder and more training data than the entrants had."
BEST_ENTRIES = PublishedScores(
    metric="macro_f1",
    scores={
        **{
            (name, model, "test"): {"macro_f1": score}
            for name, score in _BEST_2019_SCORES.items()
            for model in TEST_SET_MODELS
        },
        **{
            (MALAYALAM, model, "dev"): WLVRIT.scores[MALAYALAM, HEADLINE_VARIANT.name, "dev"]
            for model in TEST_SET_MODELS
        },
    },
    notes={
        **{name: _build_note(name, _ADVANTAGE_NOTE) for name in _BEST_2019_SCORES},
        MALAYALAM: "The published score is WLV-RIT's. The best entries scored 0.95 on the test set, whose labels we "
        f"lack. {_ADVANTAGE_NOTE}",
    },
    metric_overrides={MALAYALAM: "weighted_f1"},
    reference_name="the best published entry",
)
LEADERBOARD_NOTES = [
    "Scores are macro F1 on the official test sets, with 95% confidence intervals. A published score inside the "
    "interval is a tie. Sub-task B classifies the type of offence, and C whether it has a target.",
    f"{_ADVANTAGE_NOTE} Our German test file also lacks the encoding errors of theirs.",
    "Malayalam is weighted F1 on dev, against WLV-RIT's score. The best entries scored 0.95 on the test set, whose "
    f"labels we lack. {_DEV_UNSEEN_NOTE}",
]
