"""The factory of each built-in method's estimator. Keras is imported only by the methods that need it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brums import settings as brums_settings
from common.estimators.classifier import TextClassifier
from common.training.backend import start_quietly
from common.transformer.settings import FineTuningConfig
from offlang import best
from offlang.methods.blend import BlendedClassifier
from offlang.methods.ngram import NgramClassifier, NgramConfig
from offlang.methods.options import MethodOptions
from wlvrit import settings as wlvrit_settings
from wlvrit.variants import VARIANTS, VOTING

if TYPE_CHECKING:
    from common.transformer.checkpoint import Checkpoint


def build_ngram(options: MethodOptions, shared: bool = True) -> TextClassifier:
    """Return the `ngram` estimator for `options`. Without `shared`, its `--set` names require the prefix `ngram.`."""
    return NgramClassifier(options.apply_overrides("ngram", NgramConfig(), shared), options.seed)


def build_baseline(options: MethodOptions) -> TextClassifier:
    """Return the WLV-RIT bag-of-words baseline that `options.method` names."""
    from offlang.methods.hashed_baselines import WholeWordBaseline

    settings = options.apply_overrides(options.method, wlvrit_settings.BASELINES[options.method])
    return WholeWordBaseline(options.method, options.seed, settings)


def build_network_ensemble(options: MethodOptions) -> TextClassifier:
    """Return a k-fold ensemble of the BRUMS network that `options.method` names."""
    from brums.vectors import check_vectors_file
    from offlang.methods.network_ensemble import NetworkEnsemble

    vectors = str(Path(options.vectors or "corpus").expanduser())
    if vectors != "corpus":
        check_vectors_file(Path(vectors))
    settings = options.apply_overrides("network", brums_settings.NetworkTraining())
    fold_count = options.apply_overrides("network", brums_settings.CrossValidationConfig()).folds
    skip_gram = options.apply_overrides("skip_gram", brums_settings.SkipGramConfig(), shared=False)
    start_quietly()
    from brums.classifier import NetworkClassifier

    network = NetworkClassifier(options.method, vectors, settings, skip_gram=skip_gram)
    return NetworkEnsemble(network, fold_count, options.seed)


def build_blend(options: MethodOptions) -> TextClassifier:
    """Return the `best` estimator for `options`: a transformer blended with `ngram`."""
    transformer = _build_bert(options, options.apply_overrides("transformer", best.FINE_TUNING))
    ngram = build_ngram(options, shared=False)
    return BlendedClassifier(transformer, ngram, options.apply_overrides("blend", best.BlendConfig()), options.seed)


def build_brums_bert(options: MethodOptions) -> TextClassifier:
    """Return the BRUMS transformer for `options`, with early stopping."""
    return _build_bert(options, options.apply_overrides("bert", _add_early_stopping(brums_settings.FINE_TUNING)))


def build_wlvrit_variant(options: MethodOptions) -> TextClassifier:
    """Return the WLV-RIT transformer with the strategies that `options.method` names, such as `xlmr+tl+ase`."""
    variant = VARIANTS[options.method]
    settings = options.apply_overrides("member", _add_early_stopping(wlvrit_settings.FINE_TUNING))
    checkpoint, label_map = _resolve_checkpoint(options, settings, variant.transfer)
    start_quietly()
    from offlang.methods.domain_adaptation import DomainAdaptedClassifier
    from wlvrit.self_ensemble import SelfEnsemble
    from wlvrit.transformer import WlvritClassifier

    classifier: TextClassifier = WlvritClassifier(checkpoint.directory, settings, options.seed, label_map)
    if variant.voting:
        member_count = options.apply_overrides("ensemble", wlvrit_settings.EnsembleConfig()).members
        selection = options.apply_overrides("member", wlvrit_settings.Selection())
        classifier = SelfEnsemble(classifier, VOTING[variant.voting], member_count, selection, options.seed)
    if variant.language_modelling:
        checkpoint.check_masked_lm_head()
        masked_lm_settings = options.apply_overrides("lm", wlvrit_settings.LANGUAGE_MODELLING)
        checkpoint.resolve_block_count(masked_lm_settings.layers)
        classifier = DomainAdaptedClassifier(classifier, masked_lm_settings, options.seed)
    return classifier


def _build_bert(options: MethodOptions, settings: FineTuningConfig) -> TextClassifier:
    """Return a `BertClassifier`, which accepts any supported encoder, and removes @handles and URLs."""
    checkpoint, label_map = _resolve_checkpoint(options, settings, requires_labels=False)
    start_quietly()
    from brums.bert import BertClassifier

    return BertClassifier(checkpoint.directory, settings, options.seed, label_map)


def _add_early_stopping(paper_settings: FineTuningConfig) -> FineTuningConfig:
    return replace(paper_settings, epochs=10, early_stopping_patience=2, thresholded=True)


def _resolve_checkpoint(
    options: MethodOptions, settings: FineTuningConfig, requires_labels: bool
) -> tuple["Checkpoint", dict[Any, str] | None]:
    """Return the validated checkpoint to fine-tune, and the map from the user's labels to the checkpoint's."""
    from offlang.methods.transfer import resolve_base_checkpoint

    checkpoint, label_map = resolve_base_checkpoint(
        options.checkpoint, str(options.default_checkpoint), requires_labels, options.classes, options.positive
    )
    checkpoint.resolve_block_count(settings.layers)
    return checkpoint, label_map
