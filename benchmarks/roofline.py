"""The roofline: the throughput if matrix products were the only cost."""

import time
from itertools import islice

import numpy as np
import torch
from keras import ops

from benchmarks.cases import SEED, WARMUP_STEP_COUNT, Case
from common.training import devices
from common.transformer.checkpoint import Checkpoint
from common.transformer.packing import iter_shuffled_batches
from common.transformer.settings import MaskedLMConfig

MATRIX_SIZE = 2048


def measure_roofline(case: Case) -> dict[str, float]:
    """Return the machine's matmul GFLOP/s, the texts per second that this allows in `case`, and its precision."""
    precision = "float32" if case.task == "run_inference" else devices.resolve_precision("auto").removeprefix("mixed_")
    flops = _measure_matmul_flops(precision)
    return {
        "gflops": flops / 1e9,
        "throughput": flops / _count_operations_per_text(case),
        "bfloat16": precision == "bfloat16",
    }


def _measure_matmul_flops(dtype: str) -> float:
    """Return the higher of TensorFlow's and PyTorch's FLOP/s on large square matrices of `dtype`."""
    shape = MATRIX_SIZE, MATRIX_SIZE
    keras_matrix, torch_matrix = ops.ones(shape, dtype), torch.ones(shape, dtype=getattr(torch, dtype))
    durations = []
    for matmul in [lambda: ops.matmul(keras_matrix, keras_matrix)] * 8 + [lambda: torch_matrix @ torch_matrix] * 8:
        start_time = time.perf_counter()
        matmul()
        durations.append(time.perf_counter() - start_time)
    return 2 * MATRIX_SIZE**3 / min(durations)


def _count_operations_per_text(case: Case) -> float:
    """Count the dense layers' operations on non-padding tokens.

    In the last block, tokens other than the output tokens need only keys and values.
    """
    checkpoint, texts, settings = Checkpoint.find(case.checkpoint), case.load_examples()[0], case.settings
    if case.step_count:
        batches = islice(
            iter_shuffled_batches(len(texts), settings.batch_size, SEED),
            WARMUP_STEP_COUNT,
            WARMUP_STEP_COUNT + case.step_count,
        )
        texts = [texts[index] for indices in batches for index in indices]
    mean_token_count = float(np.mean([len(token_ids) for token_ids in checkpoint.tokenize(texts, settings.max_length)]))
    config = checkpoint.config
    block_weight_count = config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
    key_value_weight_count = 2 * config.hidden_size**2
    output_weight_count, output_count = block_weight_count - key_value_weight_count, 1.0
    if isinstance(settings, MaskedLMConfig):
        output_weight_count += config.vocab_size * config.hidden_size
        output_count = settings.mask_share * (mean_token_count - 2)
    multiply_add_count = (
        mean_token_count * ((config.num_hidden_layers - 1) * block_weight_count + key_value_weight_count)
        + output_count * output_weight_count
    )
    return multiply_add_count * (2 if case.task == "run_inference" else 6)
