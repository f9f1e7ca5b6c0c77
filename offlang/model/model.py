"""The public estimator: any method, with normalization, segment pooling, calibration and a decision threshold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from common.errors import InputError
from common.estimators.calibration import Calibration
from common.estimators.classifier import Examples, TextClassifier, validate_texts
from common.estimators.decision import Threshold
from common.seeds import DEFAULT_SEED, derive_seed, require_seed
from offlang.identity import create_identity_examples, resolve_identity_terms
from offlang.methods.correction_segments import create_correction_examples
from offlang.methods.options import MethodOptions
from offlang.methods.overrides import Overrides
from offlang.methods.pooled_decision import PooledDecision
from offlang.methods.registry import DEFAULT_METHOD, get_method
from offlang.model import model_io
from offlang.model.deduplication_keys import compute_key
from offlang.model.description import build_description, format_settings
from offlang.model.labels import MAX_CLASSES, find_positive_labels, format_labels, require_positive
from offlang.model.limits import MAX_COMMENT_CHARACTERS, build_length_error
from offlang.model.scripts import find_scripts, has_unknown_script, warn_about_unknown_scripts
from offlang.model.text_hashes import TextHashes
from offlang.model.training_set import TrainingSet

VALIDATION_FOLD_COUNT = 10


class Model(TextClassifier):
    """A scikit-learn classifier over raw strings, with calibrated probabilities and a decision threshold.

    The parameters are the options of `offlang train`, and are validated by `fit`. Without its `validation` argument,
    `fit` selects the calibration and the threshold on out-of-fold probabilities or on an internal validation split.
    `predict` applies that threshold, so it can differ from the argmax of `predict_proba`. A text is normalized and
    split into segments, whose probabilities are pooled. An empty text is never predicted as positive.

    Args:
        method: The name of the method, as listed by `offlang methods`.
        positive: The offensive label, or a list of them. The threshold applies to the sum of their probabilities.
            With None, it is inferred if there are two classes and one has a conventional name, such as "OFF" or 1.
            Only `ngram`, `naive-bayes`, `svm` and `random-forest` train without one, and then split no text.
        target_precision: If given, the threshold maximizes validation recall while the 95% lower confidence bound of
            precision reaches this value, which must be in (0, 1]. By default, it maximizes macro F1.
        checkpoint: For a transformer, the base checkpoint: a Hugging Face model name or directory, or the directory
            of a saved model. The default depends on `method`.
        vectors: For a BRUMS network, a fastText `.vec` or `.bin` file. By default, word vectors are trained on the
            training texts.
        settings: Hyperparameter overrides by their `--set` names, such as `{"epochs": 2}`.
        seed: The random seed of the splits and of training.
        identity_terms: Names of groups in the language of the texts, or a file with one per line. They extend the
            built-in terms, which cover eleven languages.
        identity_examples: Whether to add training examples that mention groups, so that a mention is not flagged.

    Attributes:
        classes_: The sorted labels, in the order of the columns of `predict_proba`.
        positive_: The positive labels.
        threshold_: The decision threshold, or None where the argmax decides.
        estimator_: The method's own fitted estimator.
        description_: The metadata in `model.json`: the parameters, labels, training summary and library versions,
            and under `held_out` the holdout metrics of `offlang.train`.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        positive: Any = None,
        target_precision: float | None = None,
        checkpoint: str | Path | None = None,
        vectors: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = DEFAULT_SEED,
        identity_terms: str | Path | Sequence[str] | None = None,
        identity_examples: bool = True,
    ) -> None:
        self.method = method
        self.positive = positive
        self.target_precision = target_precision
        self.checkpoint = checkpoint
        self.vectors = vectors
        self.settings = settings
        self.seed = seed
        self.identity_terms = identity_terms
        self.identity_examples = identity_examples

    @property
    def positive_(self) -> list[Any]:
        """The positive (offensive) labels. Empty if `positive` was not given and could not be inferred."""
        return self.decision_.positive

    @property
    def threshold_(self) -> Threshold | None:
        """The decision threshold on the calibrated probability, or None where the argmax decides."""
        return self.decision_.threshold_

    @property
    def estimator_(self) -> TextClassifier:
        """The method's own fitted estimator, without normalization, pooling, the calibration and the threshold."""
        return self.decision_.classifier_.classifier_

    def find_segments(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each segment of `text`: a sentence, or a part of a long one."""
        return self.decision_.classifier_.find_segments(text)

    def predict_segment_proba(self, texts: list[str]) -> np.ndarray:
        """Return the calibrated probabilities of `texts`, each treated as one segment."""
        return self.decision_.calibrate_probabilities(self.decision_.classifier_.predict_proba(texts))

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray:
        """Return the length of each of `texts`, after cleaning, divided by the maximum length of a segment."""
        return self.decision_.classifier_.compute_length_ratios(texts)

    def compute_probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """Return the result of `predict_proba` without its notice, for a caller that checks `has_unknown_script`."""
        return self.decision_.predict_proba(validate_comments(texts))

    def has_unknown_script(self, texts: Iterable[str]) -> np.ndarray:
        """Return a boolean array: whether each of `texts` is mostly in a script that is rare or absent in training.

        The prediction for such a text is unreliable. A model of format 1 records no scripts, and returns all False.
        """
        texts = validate_texts(texts)
        return np.zeros(len(texts), bool) if self.scripts_ is None else has_unknown_script(texts, self.scripts_)

    def cross_val_predict_proba(self, texts: list[str], labels: list[Any]) -> np.ndarray:
        """Return calibrated out-of-fold probabilities from a cross-validation. This model is not changed.

        The method must be one whose `MethodSpec.is_refitted` is true.

        Args:
            texts: The texts. Near-duplicates are assigned to the same fold.
            labels: One label per text.

        Returns:
            A (texts, classes) array, with columns in the order of the sorted labels.
        """
        classes = np.unique(labels).tolist()
        splitter = TrainingSet.build(texts, labels, get_method(self.method).min_examples_per_class).splitter
        decision = self.build_estimator(classes).set_params(
            classifier__classifier__max_oof_examples=len(texts),
            classifier__classifier__splitter=replace(splitter, is_representative=np.ones(len(texts), bool)),
        )
        probabilities = decision.fit(texts, labels).held_out_probabilities_[np.argsort(decision.held_out_indices_)]
        targets = np.searchsorted(classes, labels)
        calibration = Calibration.fit(targets[splitter.is_representative], probabilities[splitter.is_representative])
        return calibration.apply(probabilities)

    def decide_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the label for each row of the (texts, classes) `probabilities`, by applying the threshold."""
        return self.decision_.decide_labels(probabilities)

    def get_summary(self) -> dict[str, Any]:
        """Return the training summary as JSON values, such as the threshold and the learning curves."""
        return self.description_["training"]

    def has_seen(self, texts: Iterable[str]) -> np.ndarray:
        """Return a boolean array: whether each of `texts`, or a duplicate of it, was passed to `fit`.

        Duplicates differ only in case, whitespace, punctuation, emoji, @handles, URLs, retweet markers and trailing
        hashtags. The training texts of a saved model that was the `checkpoint` are included.
        """
        check_is_fitted(self)
        return self.text_hashes_.contains_texts(validate_texts(texts))

    def save(self, out: str | Path) -> None:
        """Save the fitted model atomically, for `offlang.load`.

        Args:
            out: The model directory. It must be new, empty or a saved model, which is replaced.

        Raises:
            InputError: If `out` holds anything but a saved model, or cannot be written.
        """
        check_is_fitted(self)
        model_io.save_model(self, self.description_, Path(out))

    def build_estimator(self, classes: list[Any]) -> PooledDecision:
        """Validate every parameter, and return the unfitted estimator that `fit` trains for `classes`."""
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"A model supports at most {MAX_CLASSES} classes. Received {len(classes):,}: {format_labels(classes)}"
            )
        require_seed(self.seed)
        positive = find_positive_labels(classes, self.positive)
        if self.target_precision is not None:
            if not 0 < self.target_precision <= 1:
                raise InputError(f"--target-precision must be above 0 and at most 1. Received: {self.target_precision}")
            require_positive(positive, classes, "--target-precision")
        if self.identity_terms is not None:
            require_positive(positive, classes, "--identity-terms")
            if not self.identity_examples:
                raise InputError("--identity-terms has no effect with --no-identity-examples. Remove one of them.")
        return PooledDecision(
            self._build_classifier(classes, positive),
            positive,
            calibrate=True,
            target_precision=self.target_precision,
            use_expected_f1=get_method(self.method).uses_expected_f1,
            upweight_rare_classes=get_method(self.method).upweights_rare_classes,
        )

    def _build_classifier(self, classes: list[Any], positive: list[Any]) -> TextClassifier:
        method = get_method(self.method)
        options = MethodOptions(
            method=method.name,
            classes=classes,
            positive=positive,
            checkpoint=self.checkpoint,
            default_checkpoint=method.default_checkpoint,
            vectors=self.vectors,
            overrides=Overrides(format_settings(self.settings).items()),
            seed=self.seed,
        )
        return method.build_classifier(options)

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        examples = TrainingSet.build(*self._decode_examples(training), get_method(self.method).min_examples_per_class)
        is_seen = TextHashes.read_from_checkpoint(self.checkpoint).contains_texts(examples.texts)
        self.fit_training_set(examples.reserve_for_training(is_seen), validation and self._decode_examples(validation))

    def fit_training_set(self, examples: TrainingSet, validation: tuple[list[str], list[Any]] | None = None) -> "Model":
        """Train on `examples` that are already grouped, and return this model. `validation` is as in `fit`."""
        validate_comments(examples.texts)
        self.classes_ = np.unique(examples.labels)
        decision = self.build_estimator(self.classes_.tolist())
        keys = [*examples.keys, *map(compute_key, validation[0] if validation else [])]
        text_hashes = TextHashes.read_from_checkpoint(self.checkpoint).add_keys(keys)
        training = examples.apply_repeat_counts()
        if validation is None and not decision.classifier.holds_out_examples:
            seed = derive_seed(self.seed, "validation")
            split = training.splitter.create_folds(training.labels, VALIDATION_FOLD_COUNT, seed)[0]
            training, held_out = map(training.take, split)
            validation = held_out.texts, held_out.labels
        terms = resolve_identity_terms(self.identity_terms)
        added_examples = (
            create_identity_examples(training.texts, training.labels, decision.positive, self.seed, terms)
            if self.identity_examples
            else []
        )
        training = training.add_generated_examples(
            added_examples + create_correction_examples(examples, decision.positive)
        )
        # Every nested estimator that splits its input receives these examples in this order.
        decision.set_params(**{name: training.splitter for name in decision.get_params() if name.endswith("splitter")})
        self.decision_, self.text_hashes_ = decision.fit(training.texts, training.labels, validation), text_hashes
        self.scripts_: list[str] | None = find_scripts(examples.texts)
        self.description_ = build_description(self.get_params(), decision, len(keys), terms, len(added_examples))
        return self

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        warn_about_unknown_scripts(self.has_unknown_script(texts).sum())
        return self.decision_.predict_proba(texts)

    def _clean_texts(self, texts: Iterable[str]) -> list[str]:
        return validate_comments(texts)

    def get_state(self) -> dict[str, Any]:
        """Return what inference requires, by serialized name."""
        return {"decision": self.decision_, "scripts": self.scripts_, **self.text_hashes_._asdict()}

    @classmethod
    def from_state(
        cls, decision: PooledDecision, scripts: list[str] | None, salt: str, seen: np.ndarray, key_versions: list[int]
    ) -> "Model":
        """Return a fitted model from the values of `get_state`."""
        self = cls()
        self.decision_, self.classes_, self.scripts_ = decision, decision.classes_, scripts
        self.text_hashes_ = TextHashes(salt, seen, key_versions)
        return self


def load(model: str | Path) -> Model:
    """Load a saved model. No code in its directory is executed, and nothing is downloaded.

    Args:
        model: The directory written by `offlang train`, `Model.save` or a LiteRT export.

    Returns:
        The fitted `Model`, with the parameters that it was trained with. Local paths are not recorded in them.

    Raises:
        InputError: If the directory is not a model, is corrupt, or has an unsupported format version.
    """
    fitted_model, description = model_io.load_model(Path(model))
    fitted_model.description_ = description
    return fitted_model.set_params(**{name: description.get(name) for name in fitted_model.get_params()})


def resolve_model(model: Model | str | Path) -> Model:
    """Return `model` if it is a fitted `Model`, or load it if it is a directory."""
    if not isinstance(model, Model):
        return load(model)
    check_is_fitted(model)
    return model


def validate_comments(texts: Iterable[str]) -> list[str]:
    """Return `texts` as a list. Raise an `InputError` unless each is a string within `MAX_COMMENT_CHARACTERS`."""
    texts = validate_texts(texts)
    if len(longest_text := max(texts, key=len, default="")) > MAX_COMMENT_CHARACTERS:
        raise build_length_error(f"`texts`, index {texts.index(longest_text)}", longest_text)
    return texts
