"""The benchmark cases. Every implementation gets the same texts, in the same batches."""

from dataclasses import dataclass, field

from brums import settings as brums_settings
from common.cache import get_data_directory
from common.data.datasets import load_dataset
from common.text import remove_handles_and_links
from common.transformer.settings import FineTuningConfig
from wlvrit import settings as wlvrit_settings
from wlvrit.cleaning import describe_emoji

XLMR = wlvrit_settings.CHECKPOINTS["xlmr"]["base"]
MBERT = wlvrit_settings.CHECKPOINTS["mbert"]["base"]
SEED = 0
# Warmup steps include tracing and the first allocations. They count toward wall time, but not toward throughput.
WARMUP_STEP_COUNT = 3
SIX_NETWORKS, NGRAM, SERVING = "brums-six-de", "predict-ngram", "serve-xlmr"
COLD_START = "cold-start-xlmr"
NGRAM_ROW_COUNT = 200_000
MULTILINGUAL_DATASETS = ("hasoc2019-en", "hasoc2019-hi", "hasoc2019-de", "dravidian2020-ml")
# Makes glibc retain freed memory, as TensorFlow's allocator does. Without it, PyTorch is markedly slower.
MALLOC_TUNABLES = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=20000000000:glibc.malloc.hugetlb=1"


@dataclass(frozen=True)
class Case:
    """One transformer workload.

    Args:
        task: The name of the function to call in each implementation's module.
        datasets: The datasets whose training splits supply the texts.
        peers: The implementations to compare with.
        checkpoint: The Hub model id.
        settings: The training hyperparameters.
        step_count: The number of timed training steps, or 0 for inference.
        inference_text_count: The number of texts in an inference case.
        int8: Whether offlang runs its int8 export.
    """

    task: str
    datasets: tuple[str, ...]
    peers: tuple[str, ...]
    checkpoint: str = XLMR
    settings: FineTuningConfig = field(default=wlvrit_settings.FINE_TUNING)
    step_count: int = 0
    inference_text_count: int = 5000
    int8: bool = False

    @property
    def timed_text_count(self) -> int:
        return self.step_count * self.settings.batch_size or self.inference_text_count

    def load_examples(self) -> tuple[list[str], list[str]]:
        """Return cleaned texts and their labels. An inference case takes evenly spaced texts from each dataset."""
        texts: list[str] = []
        labels: list[str] = []
        for name in self.datasets:
            train = load_dataset(name, get_data_directory())["train"]
            if self.task == "run_inference":
                count = self.inference_text_count // len(self.datasets)
                train = train.take(index * len(train) // count for index in range(count))
            texts += map(describe_emoji if name == "dravidian2020-ml" else remove_handles_and_links, train.texts)
            labels += train.labels
        return texts, labels


_MALAYALAM, _GERMAN = ("dravidian2020-ml",), ("hasoc2019-de",)
CASES = {
    "finetune-xlmr-ml": Case("fine_tune_classifier", _MALAYALAM, ("pytorch-tuned", "authors-recipe"), step_count=40),
    "finetune-mbert-de": Case(
        "fine_tune_classifier", _GERMAN, ("pytorch-tuned",), MBERT, brums_settings.FINE_TUNING, step_count=12
    ),
    "masked-lm-xlmr-ml": Case(
        "train_masked_lm", _MALAYALAM, ("pytorch-tuned",), settings=wlvrit_settings.LANGUAGE_MODELLING, step_count=30
    ),
    "score-xlmr": Case("run_inference", MULTILINGUAL_DATASETS, ("pytorch-tuned",)),
    "score-xlmr-int8": Case(
        "run_inference",
        MULTILINGUAL_DATASETS,
        ("pytorch-tuned", "onnxruntime-int8"),
        inference_text_count=2000,
        int8=True,
    ),
}
