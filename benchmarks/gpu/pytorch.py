"""The peers on PyTorch and `transformers`: eager, or compiled into CUDA graphs."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.metrics import f1_score

from benchmarks.cases import SEED
from benchmarks.gpu import workload
from benchmarks.pytorch import create_update_function
from common.batching import split_into_batches
from common.data.splits import split_by_group
from common.transformer.packing import iter_shuffled_batches
from wlvrit.settings import EnsembleConfig, Selection

INFERENCE_BATCH_SIZE = 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SETTINGS = workload.TRAINING_CASE.settings


def train_ensemble(checkpoint: Path, compiled: bool = False) -> dict[str, float]:
    """Train a self-ensemble from `checkpoint`, and return its throughput and a checksum of its probabilities.

    All members share one module, and so one compilation if `compiled`. The token ids are copied to the GPU beforehand.
    """
    texts, labels = workload.TRAINING_CASE.load_examples()
    model, tokenizer = _load_model(checkpoint)
    forward = torch.compile(model, mode="reduce-overhead") if compiled else model
    initial_weights, targets = _copy_weights(model), np.unique(labels, return_inverse=True)[1]
    encoded = tokenizer(texts, padding="max_length", truncation=True, max_length=SETTINGS.max_length)
    tensors = {name: torch.tensor(values, device=DEVICE) for name, values in encoded.items()}
    lengths, device_targets = np.sum(encoded["attention_mask"], axis=1), torch.tensor(targets, device=DEVICE)

    def compute_loss(indices: np.ndarray) -> torch.Tensor:
        """A compiled model gets one shape: full length, and a last batch filled with rows that the loss ignores."""
        rows = torch.from_numpy(np.resize(indices, SETTINGS.batch_size) if compiled else indices)
        rows = rows.pin_memory().to(DEVICE, non_blocking=True) if DEVICE == "cuda" else rows
        length = SETTINGS.max_length if compiled else lengths[indices].max()
        with torch.autocast(DEVICE, torch.bfloat16):
            logits = forward(**{name: tensor[rows, :length] for name, tensor in tensors.items()}).logits
            return torch.nn.functional.cross_entropy(logits[: len(indices)], device_targets[rows[: len(indices)]])

    step_end_times: list[float] = []
    probabilities = []
    for member in range(EnsembleConfig.members):
        model.load_state_dict(initial_weights)
        train_indices, validation_indices = split_by_group(texts, labels, Selection.validation_share, SEED + member)
        best_f1, best_weights = -1.0, initial_weights
        for _ in _train_epochs(model, compute_loss, train_indices, step_end_times):
            with torch.autocast(DEVICE, torch.bfloat16):
                predictions = _predict(model, tokenizer, [texts[index] for index in validation_indices]).argmax(axis=1)
            if (f1 := f1_score(targets[validation_indices], predictions, average="macro")) > best_f1:
                best_f1, best_weights = f1, _copy_weights(model)
        model.load_state_dict(best_weights)
        probabilities.append(_predict(model, tokenizer, workload.load_dev_texts()))
    checksum = float(np.mean(probabilities, axis=0)[:, 1].sum())
    return {"throughput": workload.compute_training_throughput(step_end_times), "checksum": checksum}


def train_compiled_ensemble(checkpoint: Path) -> dict[str, float]:
    return train_ensemble(checkpoint, compiled=True)


def run_inference(checkpoint: Path) -> dict[str, float]:
    model, tokenizer = _load_model(checkpoint)
    return workload.measure_inference(lambda texts: _predict(model, tokenizer, texts), checkpoint)


def compute_losses(checkpoint: Path) -> dict[str, list[float]]:
    texts, labels = workload.get_parity_examples()
    targets, losses = torch.tensor(np.unique(labels, return_inverse=True)[1], device=DEVICE), {}
    for precision in ("float32", "mixed_bfloat16"):
        settings, (model, tokenizer) = workload.get_parity_settings(precision), _load_model(checkpoint)
        inputs = tokenizer(texts, padding=True, truncation=True, max_length=settings.max_length, return_tensors="pt")
        update_weights, losses[precision] = create_update_function(model, settings, settings.epochs), list[float]()
        for _ in range(settings.epochs):
            with torch.autocast(DEVICE, torch.bfloat16, enabled=precision != "float32"):
                loss = model(**inputs.to(DEVICE), labels=targets).loss
            update_weights(loss)
            losses[precision].append(loss.item())
    return losses


def write_reference_probabilities(checkpoint: Path) -> None:
    """Write float64 probabilities to `checkpoint`, as the reference for both implementations' float32."""
    model, tokenizer = _load_model(checkpoint)
    texts = workload.INFERENCE_CASE.load_examples()[0][:: workload.REFERENCE_STRIDE]
    np.save(checkpoint / workload.REFERENCE_FILE, _predict(model.double(), tokenizer, texts))


def _load_model(checkpoint: Path) -> tuple[Any, Any]:
    torch.manual_seed(SEED)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint, attn_implementation="sdpa")
    return model.to(DEVICE), transformers.AutoTokenizer.from_pretrained(checkpoint)


def _copy_weights(model: Any) -> dict[str, torch.Tensor]:
    return {name: weight.clone() for name, weight in model.state_dict().items()}


def _train_epochs(
    model: Any, compute_loss: Callable[[np.ndarray], torch.Tensor], indices: np.ndarray, step_end_times: list[float]
) -> Iterator[None]:
    """Yield after each epoch."""
    steps_per_epoch = math.ceil(len(indices) / SETTINGS.batch_size)
    update_weights = create_update_function(model, SETTINGS, SETTINGS.epochs * steps_per_epoch)
    batches = iter_shuffled_batches(len(indices), SETTINGS.batch_size, SEED)
    for _ in range(SETTINGS.epochs):
        model.train()
        for batch in islice(batches, steps_per_epoch):
            update_weights(compute_loss(indices[batch]))
            step_end_times.append(time.perf_counter())
        yield


@torch.no_grad()
def _predict(model: Any, tokenizer: Any, texts: list[str]) -> np.ndarray:
    """Return probabilities, computed on batches sorted by length with one synchronization at the end."""
    model.eval()
    sequences = tokenizer(texts, truncation=True, max_length=SETTINGS.max_length, return_attention_mask=False).input_ids
    order, logits = np.argsort(list(map(len, sequences)), kind="stable"), []
    for indices in split_into_batches(order, INFERENCE_BATCH_SIZE):
        token_ids = np.full((len(indices), len(sequences[indices[-1]])), tokenizer.pad_token_id)
        for row, index in zip(token_ids, indices, strict=True):
            row[: len(sequences[index])] = sequences[index]
        inputs = torch.from_numpy(token_ids).to(DEVICE, non_blocking=True)
        logits.append(model(input_ids=inputs, attention_mask=inputs != tokenizer.pad_token_id).logits)
    return torch.cat(logits).softmax(-1, dtype=model.dtype).cpu().numpy()[np.argsort(order)]
