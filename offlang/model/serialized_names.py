"""The names of classes and fields in saved models, in `results.json` and in `--set`.

The keys and `field_names` are the file format, and never change. After renaming a class, update its path. After
renaming a field, add the new name to `python_names`.
"""

from typing import Any

from common.serialized_class import SerializedClass, find_serialized_name

_CALIBRATION = SerializedClass("common.estimators.calibration.Calibration", ("scales", "biases"))
_THRESHOLD = SerializedClass(
    "common.estimators.decision.Threshold",
    ("classes", "columns", "value", "found", "weights"),
    python_names={"found": "metrics"},
)
_POOLING = SerializedClass("offlang.methods.pooling.Pooling", ("temperature", "segment_counts", "offsets"))
_TRANSFORMER_FIELDS = ("classes", "length", "checkpoint")
_TREE_FIELDS = ("sizes", "shares", "left_child", "right_child", "feature", "threshold")

# A saved model can name these classes and no others.
COMPONENTS = {
    "Model": SerializedClass("offlang.model.model.Model", ("decision", "salt", "seen", "key_versions", "scripts")),
    "Decision": SerializedClass(
        "offlang.methods.pooled_decision.PooledDecision",
        ("classifier", "positive", "calibration", "threshold", "pooling"),
        records={"calibration": _CALIBRATION, "threshold": _THRESHOLD, "pooling": _POOLING},
    ),
    "Windowed": SerializedClass(
        "offlang.methods.segmented.SegmentedClassifier", ("classifier", "positive", "characters", "whole_characters")
    ),
    "NgramClassifier": SerializedClass(
        "offlang.methods.ngram.NgramClassifier",
        ("classes", "characters", "words", "buckets", "idf", "weights", "biases"),
    ),
    "Blend": SerializedClass(
        "offlang.methods.blend.BlendedClassifier", ("transformer", "ngram", "calibrations", "share")
    ),
    "WholeWordBaseline": SerializedClass(
        "offlang.methods.hashed_baselines.WholeWordBaseline",
        ("classes", "model", "splits_unspaced_text", "words", "weights", "biases", *_TREE_FIELDS),
    ),
    "NetworkEnsemble": SerializedClass("offlang.methods.network_ensemble.NetworkEnsemble", ("members", "vectors")),
    "NetworkClassifier": SerializedClass(
        "brums.classifier.NetworkClassifier",
        ("classes", "network", "max_length", "words", "embeddings", "weight"),
        requires_keras=True,
    ),
    "SubwordVectors": SerializedClass("brums.vectors.SubwordVectors", ("words", "matrix", "shortest", "longest")),
    "ListedVectors": SerializedClass("brums.vectors.ListedVectors", ("words", "matrix", "noise")),
    "BertClassifier": SerializedClass("brums.bert.BertClassifier", _TRANSFORMER_FIELDS, requires_keras=True),
    "WlvritClassifier": SerializedClass(
        "wlvrit.transformer.WlvritClassifier", _TRANSFORMER_FIELDS, requires_keras=True
    ),
    "SelfEnsemble": SerializedClass("wlvrit.self_ensemble.SelfEnsemble", ("voting", "members")),
    "Int8Classifier": SerializedClass(
        "offlang.methods.int8.classifier.Int8Classifier",
        ("classes", "cleaning", "litert", "words", "scales", "positions"),
    ),
}

_OPTIMIZER_FIELDS = ("learning_rate", "epochs", "batch_size", "epsilon")
_SCHEDULE_FIELDS = ("plateau_patience", "plateau_factor", "min_learning_rate", "stop_patience")
_FINE_TUNING_FIELDS = (
    *_OPTIMIZER_FIELDS,
    "warmup_share",
    "weight_decay",
    "max_length",
    "max_gradient_norm",
    "head_dropout",
    "precision",
    "layers",
    "thresholded",
    "early_stopping_patience",
)

# Only the field names of these classes are serialized, so loading a file never imports one through this table.
SETTINGS = {
    "fine_tuning": SerializedClass("common.transformer.settings.FineTuningConfig", _FINE_TUNING_FIELDS),
    "masked_lm": SerializedClass("common.transformer.settings.MaskedLMConfig", (*_FINE_TUNING_FIELDS, "mask_share")),
    "network": SerializedClass("brums.settings.NetworkTraining", (*_OPTIMIZER_FIELDS, *_SCHEDULE_FIELDS, "max_length")),
    "skip_gram": SerializedClass(
        "brums.settings.SkipGramConfig", ("dimensions", "epochs", "min_tokens", "min_count", "buckets")
    ),
    "holdout": SerializedClass("brums.settings.HoldoutConfig", ("holdout_share",)),
    "folds": SerializedClass("brums.settings.CrossValidationConfig", ("folds",)),
    "naive_bayes": SerializedClass("wlvrit.settings.NaiveBayesConfig", ("alpha",)),
    "svm": SerializedClass("wlvrit.settings.SvmConfig", ("alpha", "random_state", "max_iter")),
    "random_forest": SerializedClass("wlvrit.settings.RandomForestConfig", ("n_estimators",)),
    "selection": SerializedClass("wlvrit.settings.Selection", ("validation_share", "attempts")),
    "ensemble": SerializedClass("wlvrit.settings.EnsembleConfig", ("members",)),
    "ngram": SerializedClass("offlang.methods.ngram.NgramConfig", ("characters", "words", "cost")),
    "blend": SerializedClass("offlang.best.BlendConfig", ("validation_parts", "share")),
    "auxiliary_data": SerializedClass("offlang.best.AuxiliaryDataConfig", ("rows",)),
    "ablation": SerializedClass(
        "experiments.plans.leaderboard.rows.AblationConfig",
        ("starts", "last_pass", "twice_as_long", "share", "smooth"),
        python_names={
            "starts": "initializations",
            "last_pass": "fine_tune_on_target",
            "twice_as_long": "double_epochs",
            "share": "transformer_weight",
            "smooth": "use_expected_f1",
        },
    ),
}


def get_component_name(component: Any) -> str:
    """Return the serialized name of the class of `component`."""
    return find_serialized_name(component, COMPONENTS)


def get_settings_class(settings: Any) -> SerializedClass:
    """Return the entry of `SETTINGS` for the dataclass instance `settings`."""
    return SETTINGS[find_serialized_name(settings, SETTINGS)]


def serialize_settings(settings: Any) -> dict[str, Any]:
    """Return the fields of the dataclass instance `settings` by serialized name."""
    return get_settings_class(settings).serialize_record(settings)
