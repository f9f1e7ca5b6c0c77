"""The peers on PyTorch and `transformers`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.cases import SEED, Case
from benchmarks.timing import StepTimer, report_progress
from common.transformer.checkpoint import Checkpoint
from common.transformer.packing import iter_shuffled_batches
from common.transformer.settings import FineTuningConfig, MaskedLMConfig

AUTHORS_MAX_LENGTH = 152
INFERENCE_BATCH_SIZE = 32


def fine_tune_classifier(case: Case, tuned: bool, bfloat16: bool) -> None:
    """Time fine-tuning in `case`.

    With `tuned`: dynamic padding, fused Adam, and autocast if `bfloat16`. Otherwise the authors' recipe: padding to
    152 tokens, in float32.
    """
    texts, labels = case.load_examples()
    targets = torch.tensor(np.unique(labels, return_inverse=True)[1])
    model, tokenizer = load_model(case, transformers.AutoModelForSequenceClassification)
    padding, length = (True, case.settings.max_length) if tuned else ("max_length", AUTHORS_MAX_LENGTH)

    def compute_loss(indices: np.ndarray) -> torch.Tensor:
        batch = [texts[index] for index in indices]
        inputs = tokenizer(batch, padding=padding, truncation=True, max_length=length, return_tensors="pt")
        return model(**inputs, labels=targets[indices]).loss

    _train_model(case, model, compute_loss, len(texts), fused=tuned, bfloat16=tuned and bfloat16)


def train_masked_lm(case: Case, tuned: bool, bfloat16: bool) -> None:
    """Time masked language modelling in `case`, with fused Adam if `tuned` and autocast if `bfloat16`.

    The head runs only on the masked tokens, which is faster than the forward pass of `transformers`.
    """
    assert isinstance(case.settings, MaskedLMConfig)
    texts = case.load_examples()[0]
    model, tokenizer = load_model(case, transformers.AutoModelForMaskedLM)
    collate = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=case.settings.mask_share)

    def compute_loss(indices: np.ndarray) -> torch.Tensor:
        inputs = collate(
            [tokenizer(texts[index], truncation=True, max_length=case.settings.max_length) for index in indices]
        )
        target_ids = inputs.pop("labels")
        states = model.base_model(**inputs).last_hidden_state
        return torch.nn.functional.cross_entropy(model.lm_head(states[target_ids >= 0]), target_ids[target_ids >= 0])

    _train_model(case, model, compute_loss, len(texts), fused=tuned, bfloat16=bfloat16)


def run_inference(case: Case, tuned: bool, bfloat16: bool) -> None:
    """Time inference in `case` on batches sorted by length. Like offlang it uses float32, and ignores both flags."""
    model, tokenizer = load_model(case, transformers.AutoModelForSequenceClassification)
    with torch.inference_mode():
        for inputs in iter_inference_batches(case, tokenizer):
            model(**inputs).logits.softmax(-1)


def iter_inference_batches(case: Case, tokenizer: Any) -> Iterator[Any]:
    """Yield the padded batches of `case`. Timing includes `tokenizer`, and progress is reported after each batch."""
    texts = case.load_examples()[0]
    report_progress(0)
    encoded = sorted(tokenizer(texts, truncation=True, max_length=case.settings.max_length)["input_ids"], key=len)
    processed_token_count, token_count = 0, sum(map(len, encoded))
    for start in range(0, len(encoded), INFERENCE_BATCH_SIZE):
        inputs = tokenizer.pad({"input_ids": encoded[start : start + INFERENCE_BATCH_SIZE]}, return_tensors="pt")
        yield inputs
        processed_token_count += int(inputs["attention_mask"].sum())
        report_progress(processed_token_count / token_count)


def load_model(case: Case, model_class: Any) -> tuple[Any, Any]:
    """Return the checkpoint of `case` as a `model_class`, and its tokenizer."""
    torch.manual_seed(SEED)
    directory = Checkpoint.find(case.checkpoint).directory
    model = model_class.from_pretrained(directory, attn_implementation="sdpa")
    return model, transformers.AutoTokenizer.from_pretrained(directory)


def create_update_function(
    model: Any, settings: FineTuningConfig, total_steps: int, fused: bool = True
) -> Callable[[torch.Tensor], None]:
    """Return a function that takes one AdamW step on a loss, with clipping and the linear schedule.

    Args:
        model: The PyTorch module to update.
        settings: The hyperparameters.
        total_steps: The length of the schedule.
        fused: Whether to use PyTorch's fused AdamW.
    """
    weights = list(model.parameters())
    groups = [
        {"params": [weight for weight in weights if weight.ndim == ndim], "weight_decay": decay}
        for ndim, decay in ((2, settings.weight_decay), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, settings.learning_rate, eps=settings.epsilon, fused=fused)
    warmup_steps = math.ceil(settings.warmup_share * total_steps)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, warmup_steps, total_steps)

    def update_weights(loss: torch.Tensor) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, settings.max_gradient_norm)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    return update_weights


def _train_model(
    case: Case,
    model: Any,
    compute_loss: Callable[[np.ndarray], torch.Tensor],
    example_count: int,
    fused: bool,
    bfloat16: bool,
) -> None:
    settings, timer = case.settings, StepTimer(case)
    total_steps = settings.epochs * math.ceil(example_count / settings.batch_size)
    update_weights = create_update_function(model, settings, total_steps, fused)
    model.train()
    with timer.stop_after_timed_steps():
        for indices in iter_shuffled_batches(example_count, settings.batch_size, SEED):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                loss = compute_loss(indices)
            update_weights(loss)
            timer.record_step()
