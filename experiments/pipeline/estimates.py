"""The estimated time and memory of each type of stage on this machine.

Times are CPU seconds on one reference core, scaled by the measurements of `experiments.pipeline.speed`.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from brums.cleaning import tokenize
from brums.settings import FASTTEXT_THREADS, NetworkTraining, SkipGramConfig
from common.transformer.checkpoint import Checkpoint
from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from experiments.pipeline import accelerator, speed
from experiments.pipeline.stage import Cost, Stage
from experiments.stages.scoring import load_split
from wlvrit.settings import RandomForestConfig

GIGABYTE = 1e9

# A new worker process imports these, in this order. A transformer stage then builds a tokenizer and hashes weights.
SKLEARN_IMPORT_SECONDS = 3.0
KERAS_IMPORT_SECONDS = 6.0
CHECKPOINT_STARTUP_SECONDS = 2.5

GPU_STEP_SECONDS = 0.005
GPU_COMPILE_SECONDS = 40.0

# Loading and tracing an encoder, once per stage.
TRANSFORMER_SETUP_SECONDS = 3.8
BLOCK_SETUP_SECONDS = 1.7
# Writing a checkpoint and taking its digest, or loading the whole embedding matrix for training.
CHECKPOINT_SECONDS_PER_WEIGHT = 2e-8
# Everything but matrix products, per token, block and hidden unit of a forward and backward pass.
ELEMENTWISE_SECONDS = 1.5e-7
# Packing a batch and dispatching its kernels.
TRANSFORMER_STEP_SECONDS = 0.025
# Adam is bound by memory bandwidth, so threads share only half of it.
UPDATE_SECONDS_PER_WEIGHT = 3.5e-9
INFERENCE_FRACTION = 1 / 3
TRANSFORMER_PROCESS_BYTES = 1.5 * GIGABYTE
BYTES_PER_TRAINED_WEIGHT = 22
BYTES_PER_ACTIVATION = 100

NETWORK_SETUP_SECONDS = 7.0
NETWORK_STEP_SECONDS = 0.012
NETWORK_SECONDS_PER_TOKEN = 4.5e-5
NETWORK_PARALLEL_FRACTION = 0.3
# The mean best epoch of the recorded folds. A fold stops `stop_patience` epochs later.
NETWORK_BEST_EPOCH = 7
NETWORK_BYTES = 2 * GIGABYTE

SKIP_GRAM_SETUP_SECONDS = 1.5
SKIP_GRAM_SECONDS_PER_PAIR = 1e-5
# fastText's defaults: the subsampling threshold, and the mean size of a window of 1 to 5 tokens on each side.
SKIP_GRAM_SAMPLING_THRESHOLD = 1e-4
SKIP_GRAM_CONTEXT_SIZE = 6

NGRAM_SECONDS_PER_TOKEN = 8e-5
TREE_SECONDS = 0.004
TREE_SECONDS_PER_TOKEN = 6e-7
QUICK_STAGE_SECONDS = 0.3
# Per result record: its confidence intervals, its files and its section of the report. Then the report's fixed cost.
RECORD_SECONDS = 0.3
REPORT_SECONDS = 2.0


@cache
def estimate_transformer(
    checkpoint: str,
    settings: FineTuningConfig,
    data_directory: Path,
    *,
    eval_splits: tuple[str, ...] = (),
    validation_fraction: float = 0.0,
    clean_text: Callable[[str], str] = str,
) -> Cost:
    """Return the cost of training a transformer.

    Args:
        checkpoint: The name or directory of the pretrained checkpoint.
        settings: The hyperparameters of fine-tuning or masked language modelling.
        data_directory: The directory that holds the `train` split and the evaluation splits.
        eval_splits: The splits that the stage predicts. Without any, it saves a checkpoint instead.
        validation_fraction: The fraction of `train` that is held out, and predicted after each epoch.
        clean_text: The part of the model's text cleaning that changes the number of tokens.
    """
    encoder, texts = _EncoderProfile(checkpoint, settings, clean_text), load_split(data_directory, "train").texts
    token_count = encoder.count_tokens(texts)
    trained_token_count = settings.epochs * token_count * (1 - validation_fraction)
    step_count = settings.epochs * math.ceil(len(texts) * (1 - validation_fraction) / settings.batch_size)
    inference_token_count = settings.epochs * token_count * validation_fraction
    inference_token_count += encoder.count_tokens(_load_texts(data_directory, eval_splits))

    # Fine-tuning updates only the embeddings of the tokens in use, which are few.
    trained_embedding_count = encoder.embedding_weight_count if isinstance(settings, MaskedLMConfig) else 0
    trained_weight_count = encoder.block_weight_count + trained_embedding_count
    saved_weight_count = 0 if eval_splits else encoder.block_weight_count + encoder.embedding_weight_count
    setup_seconds = TRANSFORMER_SETUP_SECONDS + encoder.block_count * BLOCK_SETUP_SECONDS
    setup_seconds += (trained_embedding_count + saved_weight_count) * CHECKPOINT_SECONDS_PER_WEIGHT
    activation_count = settings.batch_size * token_count / len(texts) * encoder.block_count * encoder.hidden_size
    memory_bytes = TRANSFORMER_PROCESS_BYTES + trained_weight_count * BYTES_PER_TRAINED_WEIGHT
    memory_bytes += activation_count * BYTES_PER_ACTIVATION

    def get_cpu_seconds() -> tuple[float, float]:
        update_seconds = step_count * trained_weight_count * UPDATE_SECONDS_PER_WEIGHT * speed.measure_slowdown()
        training_seconds = trained_token_count * encoder.get_token_seconds(settings.precision)
        inference_seconds = inference_token_count * encoder.get_inference_token_seconds()
        dispatch_seconds = step_count * TRANSFORMER_STEP_SECONDS * speed.measure_slowdown()
        return dispatch_seconds + update_seconds / 2, update_seconds / 2 + training_seconds + inference_seconds

    return _create_keras_cost(setup_seconds, step_count, get_cpu_seconds, memory_bytes, CHECKPOINT_STARTUP_SECONDS)


def estimate_transformer_inference(
    checkpoint: str, settings: FineTuningConfig, splits: Sequence[str], data_directory: Path
) -> Cost:
    """Return the cost of loading a model trained from `checkpoint` with `settings`, and predicting `splits`."""
    encoder, texts = _EncoderProfile(checkpoint, settings, str), _load_texts(data_directory, splits)
    return _create_keras_cost(
        INFERENCE_FRACTION * (TRANSFORMER_SETUP_SECONDS + encoder.block_count * BLOCK_SETUP_SECONDS),
        math.ceil(len(texts) / settings.batch_size),
        lambda: (0, encoder.count_tokens(texts) * encoder.get_inference_token_seconds()),
        TRANSFORMER_PROCESS_BYTES + encoder.block_weight_count * BYTES_PER_TRAINED_WEIGHT,
        CHECKPOINT_STARTUP_SECONDS,
    )


@cache
def estimate_network_fold(
    settings: NetworkTraining, fold_count: int, vectors_path: Path | None, data_directory: Path
) -> Cost:
    """Return the cost of training and evaluating one cross-validation fold of a network.

    Args:
        settings: The training hyperparameters.
        fold_count: The number of folds.
        vectors_path: The user's word vector file, if any. Each fold loads a `.bin` file completely.
        data_directory: The directory that holds the `train` split.
    """
    texts, training_fraction = _tokenize_training_texts(data_directory), 1 - 1 / fold_count
    epoch_count = min(settings.epochs, NETWORK_BEST_EPOCH + settings.stop_patience)
    step_count = epoch_count * math.ceil(len(texts) * training_fraction / settings.batch_size)
    # Predicting the held-out and test texts at the end takes about half as long as an epoch.
    token_count = (epoch_count + 0.5) * training_fraction * sum(len(text[: settings.max_length]) for text in texts)

    def get_cpu_seconds() -> tuple[float, float]:
        # The products are small, so these networks gain only partly from wider vector instructions.
        matmul_slowdown = speed.REFERENCE_FLOAT32_FLOPS / speed.measure_matmul_flops("float32")
        slowdown = math.sqrt(speed.measure_slowdown() * matmul_slowdown)
        seconds = slowdown * (step_count * NETWORK_STEP_SECONDS + token_count * NETWORK_SECONDS_PER_TOKEN)
        return seconds * (1 - NETWORK_PARALLEL_FRACTION), seconds * NETWORK_PARALLEL_FRACTION

    vectors_bytes = vectors_path.stat().st_size if vectors_path and vectors_path.suffix.lower() == ".bin" else 0
    return _create_keras_cost(NETWORK_SETUP_SECONDS, step_count, get_cpu_seconds, NETWORK_BYTES + vectors_bytes)


def estimate_skip_gram(settings: SkipGramConfig, data_directory: Path) -> Cost:
    """Return the cost of training skip-gram vectors with `settings` on the `train` split in `data_directory`.

    The time is proportional to the (token, context) pairs left after subsampling, which drops most of a small corpus.
    """
    texts = _tokenize_training_texts(data_directory)
    frequencies = Counter(token for text in texts for token in text)
    token_count = max(frequencies.total(), 1)
    ratios = {token: SKIP_GRAM_SAMPLING_THRESHOLD * token_count / count for token, count in frequencies.items()}
    sampled_lengths = [sum(min(1, math.sqrt(ratios[token]) + ratios[token]) for token in text) for text in texts]
    pair_count = sum(length * min(length, SKIP_GRAM_CONTEXT_SIZE) for length in sampled_lengths)
    epoch_count, slowdown = max(settings.epochs, settings.min_tokens / token_count), speed.measure_slowdown()
    return Cost(
        serial_seconds=slowdown * SKIP_GRAM_SETUP_SECONDS,
        parallel_seconds=slowdown * epoch_count * pair_count * SKIP_GRAM_SECONDS_PER_PAIR,
        memory_bytes=_round_memory(
            0.5 * GIGABYTE + 4 * settings.dimensions * (settings.buckets + 2 * len(frequencies))
        ),
        import_seconds=slowdown * SKLEARN_IMPORT_SECONDS,
        min_thread_count=FASTTEXT_THREADS,
    )


def estimate_ngrams(data_directory: Path) -> Cost:
    """Return the cost of fitting the n-gram model on the `train` split in `data_directory`."""
    slowdown = speed.measure_slowdown()
    seconds = QUICK_STAGE_SECONDS + _count_training_tokens(data_directory) * NGRAM_SECONDS_PER_TOKEN
    return Cost(slowdown * seconds, memory_bytes=GIGABYTE, import_seconds=slowdown * SKLEARN_IMPORT_SECONDS)


def estimate_quick_stage(stage: Stage, data_directory: Path | None) -> Cost:
    """Return the cost of a `stage` without `estimate_cost`. Only the random forest depends on `data_directory`."""
    settings, slowdown = stage.settings.get("options", {}).get("settings"), speed.measure_slowdown()
    if not (data_directory and isinstance(settings, RandomForestConfig)):
        return Cost(slowdown * QUICK_STAGE_SECONDS)
    return Cost(
        slowdown * (QUICK_STAGE_SECONDS + settings.n_estimators * TREE_SECONDS),
        slowdown * settings.n_estimators * _count_training_tokens(data_directory) * TREE_SECONDS_PER_TOKEN,
    )


def estimate_report_seconds(record_count: int) -> float:
    """Return the time to save `record_count` result records and write their report."""
    return speed.measure_slowdown() * (REPORT_SECONDS + record_count * RECORD_SECONDS)


class _EncoderProfile:
    """The weight counts and per-token cost of `checkpoint`, truncated to `settings.layers` blocks."""

    def __init__(self, checkpoint: str, settings: FineTuningConfig, clean_text: Callable[[str], str]) -> None:
        self.checkpoint = Checkpoint.find(checkpoint)
        self.settings = settings
        self.clean_text = clean_text
        config = self.checkpoint.config
        self.hidden_size = config.hidden_size
        self.block_count = self.checkpoint.resolve_block_count(settings.layers)
        self.weights_per_block = config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
        self.block_weight_count = self.block_count * self.weights_per_block
        self.embedding_weight_count = config.vocab_size * config.hidden_size

    def count_tokens(self, texts: Sequence[str]) -> float:
        """Extrapolate from at most 500 texts."""
        if not texts:
            return 0
        sample = [self.clean_text(text) for text in texts[:: math.ceil(len(texts) / 500)]]
        return sum(map(len, self.checkpoint.tokenize(sample, self.settings.max_length))) * len(texts) / len(sample)

    def get_token_seconds(self, precision: str) -> float:
        """Return the single-thread time of one token's forward and backward pass: 6 FLOPs per weight."""
        # The last block computes keys and values, a sixth of its weights, and the rest only for the tokens it outputs.
        block_count = self.block_count - 5 / 6
        weight_count = block_count * self.weights_per_block
        if isinstance(self.settings, MaskedLMConfig):
            weight_count += self.settings.mask_share * self.embedding_weight_count
        elementwise_seconds = block_count * self.hidden_size * ELEMENTWISE_SECONDS * speed.measure_slowdown()
        return 6 * weight_count / speed.measure_matmul_flops(precision) + elementwise_seconds

    def get_inference_token_seconds(self) -> float:
        return INFERENCE_FRACTION * self.get_token_seconds("float32")


def _create_keras_cost(
    setup_seconds: float,
    step_count: int,
    get_cpu_seconds: Callable[[], tuple[float, float]],
    memory_bytes: float,
    extra_import_seconds: float = 0.0,
) -> Cost:
    """`get_cpu_seconds` returns the serial and the parallel seconds of the steps. It is not called on a GPU."""
    slowdown, on_gpu = speed.measure_slowdown(), bool(accelerator.get_gpu_names())
    serial_seconds, parallel_seconds = (step_count * GPU_STEP_SECONDS, 0.0) if on_gpu else get_cpu_seconds()
    return Cost(
        serial_seconds=slowdown * setup_seconds + serial_seconds,
        parallel_seconds=parallel_seconds,
        memory_bytes=_round_memory(memory_bytes),
        import_seconds=slowdown * (SKLEARN_IMPORT_SECONDS + KERAS_IMPORT_SECONDS + extra_import_seconds),
        warmup_seconds=GPU_COMPILE_SECONDS if on_gpu else 0.0,
    )


def _round_memory(memory_bytes: float) -> float:
    """Round up to half gigabytes, so that similar stages can reuse each other's worker process."""
    return math.ceil(2 * memory_bytes / GIGABYTE) * GIGABYTE / 2


def _load_texts(data_directory: Path, splits: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(text for split in splits for text in load_split(data_directory, split).texts))


@cache
def _tokenize_training_texts(data_directory: Path) -> list[list[str]]:
    return [tokenize(text) for text in load_split(data_directory, "train").texts]


def _count_training_tokens(data_directory: Path) -> int:
    return sum(map(len, _tokenize_training_texts(data_directory)))
