"""The leaderboard's data sets, sub-tasks and models, as plain data."""

from dataclasses import dataclass

from offlang.best import BEST
from offlang.methods.registry import DEFAULT_METHOD

MALAYALAM = "dravidian2020-ml"
# Each data set's sub-tasks, and the splits that serve as its test set.
DATASET_TASKS = {
    "hasoc2019-en": ("abc", ["test"]),
    "hasoc2019-de": ("ab", ["test"]),
    "hasoc2019-hi": ("abc", ["test"]),
    MALAYALAM: ("a", ["dev", "dev-unseen"]),
}
AUXILIARY_DATASETS = ("olid", "germeval2018")


# The initial weights of target-language fine-tuning: the pretrained encoder, or the result of multilingual multi-task
# (joint) fine-tuning without or with the auxiliary data.
PRETRAINED, JOINT, JOINT_WITH_AUXILIARY = "pretrained", "joint", "joint+further"


@dataclass(frozen=True)
class AblationConfig:
    """One variant of the method `best`.

    Attributes:
        initializations: The initial weights of each transformer. Their probabilities are averaged.
        fine_tune_on_target: Whether target-language fine-tuning follows joint fine-tuning.
        double_epochs: Whether target-language fine-tuning runs for twice the epochs.
        transformer_weight: The transformers' weight in the blend, or None to fit it on the validation split.
        use_expected_f1: Whether the decision rule uses the expected-F1 threshold and class weights.
    """

    initializations: tuple[str, ...] = (JOINT_WITH_AUXILIARY,)
    fine_tune_on_target: bool = True
    double_epochs: bool = False
    transformer_weight: float | None = None
    use_expected_f1: bool = True


ABLATION_CONFIGS = {
    "alone": AblationConfig((PRETRAINED,), transformer_weight=1),
    "alone+ngram": AblationConfig((PRETRAINED,)),
    "joint": AblationConfig((JOINT,), fine_tune_on_target=False, transformer_weight=1),
    "joint+last": AblationConfig((JOINT,), transformer_weight=1),
    "joint+further": AblationConfig(fine_tune_on_target=False, transformer_weight=1),
    "joint+further+last": AblationConfig(transformer_weight=1),
    "best-longer": AblationConfig(double_epochs=True),
    "best-three": AblationConfig((JOINT_WITH_AUXILIARY, JOINT, PRETRAINED)),
    "best-even": AblationConfig(transformer_weight=0.5),
    "best-plain": AblationConfig(use_expected_f1=False),
    BEST: AblationConfig(),
}
MODELS = (DEFAULT_METHOD, *ABLATION_CONFIGS)
# No other model is evaluated on a test set.
TEST_SET_MODELS = (DEFAULT_METHOD, BEST)

# For each ablated component: the model with it, and the same model without it.
ABLATION_PAIRS = {
    "XLM-R instead of n-grams": ("alone", DEFAULT_METHOD),
    "Blend, without multi-task fine-tuning": ("alone+ngram", "alone"),
    "Multi-task fine-tuning": ("joint+further+last", "alone"),
    "Auxiliary data, multi-task model": ("joint+further", "joint"),
    "Auxiliary data, target-language model": ("joint+further+last", "joint+last"),
    "Target-language fine-tuning": ("joint+further+last", "joint+further"),
    "Equal-weight blend": ("best-even", "joint+further+last"),
    "Fitted blend weight": (BEST, "best-even"),
    "Expected-F1 threshold, class weights": (BEST, "best-plain"),
    "Doubled target-language epochs": ("best-longer", BEST),
    "Ensemble of three transformers": ("best-three", BEST),
}
