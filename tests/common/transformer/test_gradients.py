"""Gradients of the real XLM-R checkpoints against PyTorch's, in float32 and in mixed precision."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import find_active_token_ids
from common.transformer.loading import load_classification_model, load_encoder
from common.transformer.packing import EMPTY, pack_sequences, split_sorted_batches
from experiments.data import load_sample
from tests.common.transformer.test_parity import TEXTS

pytestmark = [pytest.mark.slow, pytest.mark.real_checkpoint]
BASE, LARGE = "FacebookAI/xlm-roberta-base", "FacebookAI/xlm-roberta-large"


class RoundedProducts(TorchDispatchMode):
    """PyTorch's bfloat16 products as hardware computes them: summed in float32, then rounded. Its fallback is slow."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            return function(*(tensor.float() for tensor in args), **(kwargs or {})).to(args[0].dtype)
        return function(*args, **(kwargs or {}))


@contextmanager
def use_rounded_products():
    """The same for TensorFlow. On a CPU without bfloat16, its fallback has twice the rounding error."""
    matmul = tf.matmul

    def compute_rounded_product(left, right, output_type=None, **options):
        return tf.cast(matmul(tf.cast(left, tf.float32), tf.cast(right, tf.float32), **options), left.dtype)

    with mock.patch.object(tf, "matmul", compute_rounded_product), RoundedProducts():
        yield


def run_in_subprocess(function, *arguments):
    """TensorFlow never releases memory, so these models would hold gigabytes during every later test."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def load_keras_model(checkpoint, precision, token_ids):
    return load_classification_model(checkpoint, load_encoder(checkpoint, precision, token_ids), 2, 0.0, seed=1)


def load_pytorch_model(checkpoint, keras_model):
    """Return the PyTorch model of `checkpoint`, with the head of `keras_model`."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint.directory).requires_grad_(False)
    for keras_layer, pytorch_layer in (
        (keras_model.pooler, model.classifier.dense),
        (keras_model.classifier, model.classifier.out_proj),
    ):
        kernel, bias = keras_layer.get_weights()
        pytorch_layer.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
    return model


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def measure_float32_error():
    """Return the relative gradient error in the first block, which accumulates that of all later blocks."""
    checkpoint = Checkpoint.find(LARGE)
    sequences = checkpoint.tokenize(TEXTS, 64)
    token_ids = find_active_token_ids(sequences)
    batch = pack_sequences([np.searchsorted(token_ids, sequence) for sequence in sequences], 64, slot_count=8)
    model = load_keras_model(checkpoint, "float32", token_ids)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(model(batch.inputs)[..., 1] * batch.scatter_to_slots(np.ones(len(TEXTS), np.float32)))
    actual = tape.gradient(total, model.encoder.blocks[0].value.kernel.value).numpy().T

    reference = load_pytorch_model(checkpoint, model)
    weight = reference.roberta.encoder.layer[0].attention.self.value.weight.requires_grad_()
    total = reference(**checkpoint.tokenizer(TEXTS, padding=True, return_tensors="pt")).logits[:, 1].sum()
    expected = torch.autograd.grad(total, weight)[0].numpy()
    return compute_relative_error(actual, expected)


@use_rounded_products()
def measure_mixed_precision_errors(name):
    """Return the relative error of the embedding gradients in Keras and under PyTorch's autocast.

    Each is the median over texts, since a few texts have errors above 100% in both frameworks.
    """
    checkpoint = Checkpoint.find(name)
    texts = [text for language in ("en", "de", "hi", "ml") for text in load_sample(language).texts[:24]]
    sequences = checkpoint.tokenize(texts, 64)
    batch, model = (
        pack_sequences(sequences, 64, slot_count=8),
        load_keras_model(checkpoint, "mixed_bfloat16", np.arange(1)),
    )
    token_ids = batch.inputs["token_ids"]
    inputs_embeds = tf.constant(checkpoint.read_token_embeddings(token_ids.ravel()).reshape(*token_ids.shape, -1))
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs_embeds)
        logits = model({**batch.inputs, "inputs_embeds": inputs_embeds})
        total = tf.reduce_sum(logits[..., 1] * batch.scatter_to_slots(np.ones(len(texts), np.float32)))
    gradient, segments = tape.gradient(total, inputs_embeds).numpy(), batch.inputs["segments"]
    text_indices = np.where(segments == EMPTY, EMPTY, np.take_along_axis(batch.text_indices, segments, axis=1))
    keras_gradients = [gradient[text_indices == index] for index in range(len(texts))]

    reference = load_pytorch_model(checkpoint, model)

    def compute_pytorch_gradients(autocast):
        gradients = {}
        for indices in split_sorted_batches(sequences, token_budget=400):
            inputs = checkpoint.tokenizer([texts[index] for index in indices], padding=True, return_tensors="pt")
            embeddings, mask = (
                reference.get_input_embeddings()(inputs.input_ids).requires_grad_(),
                inputs.attention_mask,
            )
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                total = reference(inputs_embeds=embeddings, attention_mask=mask).logits[:, 1].float().sum()
            for index, padded in zip(indices, torch.autograd.grad(total, embeddings)[0].numpy(), strict=True):
                gradients[index] = padded[: len(sequences[index])]
        return [gradients[index] for index in range(len(texts))]

    expected = compute_pytorch_gradients(autocast=False)
    return [
        np.median([compute_relative_error(*pair) for pair in zip(actual, expected, strict=True)])
        for actual in (keras_gradients, compute_pytorch_gradients(autocast=True))
    ]


def test_xlmr_large_float32_gradient_matches_pytorch():
    assert run_in_subprocess(measure_float32_error) < 1e-3


@pytest.mark.parametrize("name", [BASE, LARGE])
def test_mixed_precision_gradient_error_is_within_25_percent_of_autocast(name):
    keras_error, autocast_error = run_in_subprocess(measure_mixed_precision_errors, name)
    print(f"Median relative error on {name}: Keras {keras_error:.3f}, autocast {autocast_error:.3f}")
    assert 1e-3 < keras_error <= 1.25 * autocast_error
