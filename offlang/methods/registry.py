"""The registry of trainable methods and their properties. No other module branches on a method's name."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from brums import settings as brums_settings
from brums.catalogue import NETWORKS
from common.errors import InputError
from offlang.best import BEST
from offlang.methods.options import MethodOptions
from wlvrit import settings as wlvrit_settings
from wlvrit.variants import ENCODERS, VARIANTS

if TYPE_CHECKING:
    from common.estimators.classifier import TextClassifier


@dataclass(frozen=True)
class MethodSpec:
    """The registry entry of one method.

    Attributes:
        name: The value of `--method`.
        factory: The import path of a function from `MethodOptions` to an unfitted estimator. It is imported lazily.
        description: The summary that `offlang methods` prints.
        training_time: Its training time for a few thousand comments on two CPU cores, as text.
        default_checkpoint: The default of `--checkpoint`. A method without one rejects that option.
        accepts_vectors: Whether `--vectors` applies.
        min_examples_per_class: The distinct texts per class that the holdout, validation and member splits require.
        is_refitted: Whether the method is fast enough to be cross-validated, and then refitted on all examples.
        is_exportable: Whether `offlang export` applies.
        uses_expected_f1: Whether the threshold maximizes the expected macro F1, rather than the observed one.
        upweights_rare_classes: Whether, with `uses_expected_f1`, rare classes also weigh more in the argmax.
        is_recommended: Whether `offlang methods` lists it before the others.
        is_variant: Whether the name is another method's with suffixes, which listings describe in a note.
    """

    name: str
    factory: str
    description: str
    training_time: str
    default_checkpoint: str | None = None
    accepts_vectors: bool = False
    min_examples_per_class: int = 5
    is_refitted: bool = False
    is_exportable: bool = False
    uses_expected_f1: bool = False
    upweights_rare_classes: bool = False
    is_recommended: bool = False
    is_variant: bool = False

    def build_classifier(self, options: MethodOptions) -> "TextClassifier":
        """Validate `options`, and return the unfitted estimator with its segmentation and any cross-validation."""
        from offlang.methods.cross_validation import CrossValidatedClassifier
        from offlang.methods.segmented import SegmentedClassifier
        from offlang.model.labels import require_positive

        if options.checkpoint is not None and self.default_checkpoint is None:
            raise InputError(f"--checkpoint is for methods such as {BEST}, and not for {self.name}.")
        if options.vectors is not None and not self.accepts_vectors:
            raise InputError(f"--vectors is for methods such as {next(iter(NETWORKS))}, and not for {self.name}.")
        if not self.is_refitted:
            feature = f"Scoring long comments with {self.name}"
            require_positive(options.positive, options.classes, feature)
        classifier = resolve_name(self.factory)(options)
        options.overrides.require_all_known()
        if self.is_refitted:
            classifier = CrossValidatedClassifier(classifier, options.seed)
        return SegmentedClassifier(classifier, options.positive)


DEFAULT_METHOD = "ngram"
_FACTORIES = "offlang.methods.factories"
_ENCODER_DESCRIPTIONS = {"mbert": "multilingual BERT", "xlmr": "XLM-R at base size"}

_SPECS = [
    MethodSpec(
        DEFAULT_METHOD,
        f"{_FACTORIES}.build_ngram",
        "The default: character and word n-grams",
        "seconds",
        is_refitted=True,
        uses_expected_f1=True,
        is_recommended=True,
    ),
    *(
        MethodSpec(name, f"{_FACTORIES}.build_baseline", "WLV-RIT: word counts", "seconds", is_refitted=True)
        for name in wlvrit_settings.BASELINES
    ),
    *(
        MethodSpec(
            name,
            f"{_FACTORIES}.build_network_ensemble",
            "BRUMS: a five-fold ensemble on fastText vectors",
            "minutes",
            accepts_vectors=True,
        )
        for name in NETWORKS
    ),
    MethodSpec(
        BEST,
        f"{_FACTORIES}.build_blend",
        "XLM-R at base size, blended with ngram",
        "20 minutes",
        default_checkpoint=wlvrit_settings.CHECKPOINTS["xlmr"]["base"],
        is_exportable=True,
        uses_expected_f1=True,
        upweights_rare_classes=True,
        is_recommended=True,
    ),
    MethodSpec(
        "bert",
        f"{_FACTORIES}.build_brums_bert",
        "BRUMS: multilingual BERT",
        "up to 2 hours",
        default_checkpoint=brums_settings.CHECKPOINTS["hi"]["base"],
        is_exportable=True,
    ),
    *(
        MethodSpec(
            name,
            f"{_FACTORIES}.build_wlvrit_variant",
            f"WLV-RIT: {_ENCODER_DESCRIPTIONS[variant.encoder]}",
            "up to an hour",
            default_checkpoint=wlvrit_settings.CHECKPOINTS[variant.encoder]["base"],
            min_examples_per_class=15 if variant.voting else MethodSpec.min_examples_per_class,
            is_exportable=True,
            is_variant=name not in ENCODERS,
        )
        for name, variant in VARIANTS.items()
    ),
]
METHODS = {spec.name: spec for spec in _SPECS}

METHOD_NOTES = [
    "Times are for a few thousand comments on two CPU cores.",
    "bert, mbert and xlmr train for 3 to 10 epochs, and stop once validation macro F1 stops improving.",
    "mbert and xlmr accept these suffixes, in this order, as in xlmr+tl+ase+lm:",
    "  +tl           transfer learning from the saved model that --checkpoint names",
    "  +mse or +ase  a self-ensemble of three members, by majority vote or by averaging",
    "  +lm           masked language modelling on the comments before fine-tuning",
]


def get_method(name: str) -> MethodSpec:
    """Return the method called `name`, or raise an `InputError` that lists the methods."""
    if not isinstance(name, str) or name not in METHODS:
        base_names = ", ".join(spec.name for spec in METHODS.values() if not spec.is_variant)
        raise InputError(
            f"There is no method {name!r}. Valid methods are {base_names}. {' and '.join(ENCODERS)} accept the "
            "suffixes +tl, +mse or +ase, and +lm, in that order."
        )
    return METHODS[name]
