"""Parity of the Keras encoder and its training with PyTorch `transformers`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from common.transformer import classifier as classifier_module
from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import TransformerClassifier
from common.transformer.loading import load_classification_model, load_encoder, load_masked_language_model
from common.transformer.packing import EMPTY, iter_shuffled_batches, pack_sequences
from common.transformer.settings import FineTuningConfig
from tests.support import create_toy_task, unpack_outputs

TEXTS = [
    "the film was lovely",
    "idiot",
    "",
    "Das ist doch völliger Unsinn, oder?",
    "यह फ़िल्म बहुत अच्छी थी",
    "Padam kollam, നല്ല സിനിമ",
    "we saw this clown today and the song was very very cheap " * 2,
]


def compute_keras_outputs(name):
    """Return the final hidden states and masked-LM logits of every token, in text order, from one packed batch."""
    checkpoint = Checkpoint.find(name)
    batch = pack_sequences(checkpoint.tokenize(TEXTS, 64), row_length=64, slot_count=4)
    assert len(batch.text_indices) < len(TEXTS)
    is_token = batch.inputs["segments"] != EMPTY
    inputs = {**batch.inputs, "output_positions": np.where(is_token, np.arange(64), EMPTY).astype(np.int32)}
    order = np.argsort(np.take_along_axis(batch.text_indices, batch.inputs["segments"], 1)[is_token], kind="stable")
    states, layout = load_encoder(checkpoint)(inputs)
    model = load_masked_language_model(checkpoint)
    logits, _ = model.compute_logits(inputs)
    return [np.asarray(layout.to_rows(outputs))[is_token][order] for outputs in (states, logits)]


def compute_pytorch_outputs(name, dtype=torch.float32):
    directory = Checkpoint.find(name).directory
    padded = transformers.AutoTokenizer.from_pretrained(directory)(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        outputs = transformers.AutoModelForMaskedLM.from_pretrained(directory, dtype=dtype)(
            **padded, output_hidden_states=True
        )
    is_token = padded["attention_mask"].bool()
    return outputs.hidden_states[-1][is_token].numpy(), outputs.logits[is_token].numpy()


def assert_same_outputs(name):
    for actual, expected in zip(compute_keras_outputs(name), compute_pytorch_outputs(name), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


def test_hidden_states_and_masked_lm_logits_match_pytorch(tiny):
    assert_same_outputs(tiny)


@pytest.mark.slow
@pytest.mark.real_checkpoint
def test_real_mbert_matches_pytorch():
    assert_same_outputs("google-bert/bert-base-multilingual-cased")


@pytest.mark.slow
@pytest.mark.real_checkpoint
def test_real_xlmr_matches_pytorch_within_float32_rounding():
    name = "FacebookAI/xlm-roberta-base"
    (states, logits), (pytorch_states, pytorch_logits) = compute_keras_outputs(name), compute_pytorch_outputs(name)
    np.testing.assert_allclose(states, pytorch_states, atol=1e-4, rtol=0)
    # These logits reach 89, and PyTorch's own rounding error exceeds 1e-4, so float64 is the reference.
    float64_logits = compute_pytorch_outputs(name, torch.float64)[1]
    assert np.abs(logits - float64_logits).max() <= max(1e-4, 2 * np.abs(pytorch_logits - float64_logits).max())


def test_packed_batch_logits_match_padded_batch(tiny):
    checkpoint = Checkpoint.find(tiny)
    model = load_classification_model(checkpoint, load_encoder(checkpoint), 3, 0.1, seed=0)
    sequences = checkpoint.tokenize(TEXTS, 64)
    packed, padded = (
        pack_sequences(sequences, 64, slot_count=16, row_multiple=4),
        pack_sequences(sequences, 64, slot_count=1),
    )
    outputs = [unpack_outputs(batch, np.asarray(model(batch.inputs))) for batch in (packed, padded)]
    np.testing.assert_allclose(*outputs, atol=1e-5)
    assert outputs[0].std(axis=0).min() > 1e-3


# Strong weight decay, a low clipping norm and a large epsilon expose an error in any of the three.
SETTINGS = FineTuningConfig(
    learning_rate=1e-2,
    epochs=2,
    batch_size=4,
    warmup_share=0.2,
    weight_decay=0.5,
    epsilon=1e-4,
    max_gradient_norm=0.02,
    head_dropout=0.0,
    precision="float32",
)


def create_repetitive_task():
    texts, labels = create_toy_task(10)
    return [f"{text} the the the" for text in texts], labels


@pytest.mark.parametrize(
    ("each_shape_mode", "tiny"),
    [
        ("dynamic", "xlm-roberta"),
        pytest.param("dynamic", "bert", marks=pytest.mark.slow),
        pytest.param("static", "xlm-roberta", marks=pytest.mark.slow),
        pytest.param("static", "bert", marks=pytest.mark.slow),
    ],
    indirect=True,
)
def test_fine_tuning_steps_match_pytorch(each_shape_mode, tiny):
    texts, labels = create_repetitive_task()
    classifier = TransformerClassifier(tiny, SETTINGS, seed=1).fit(texts, labels)

    checkpoint = Checkpoint.find(tiny)
    initial_model = load_classification_model(checkpoint, load_encoder(checkpoint), 2, 0.0, seed=1)
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(tiny)
    if checkpoint.config.model_type == "bert":
        new_layers = [(initial_model.classifier, reference.classifier)]
    else:
        new_layers = [
            (initial_model.pooler, reference.classifier.dense),
            (initial_model.classifier, reference.classifier.out_proj),
        ]
    for keras_layer, pytorch_layer in new_layers:
        kernel, bias = keras_layer.get_weights()
        pytorch_layer.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})

    groups = [
        {"params": [parameter for parameter in reference.parameters() if parameter.ndim == ndim], "weight_decay": decay}
        for ndim, decay in ((2, 0.5), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-2, eps=1e-4)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, num_warmup_steps=2, num_training_steps=6)
    targets = torch.tensor([label == "rude" for label in labels]).long()
    batches = iter_shuffled_batches(len(texts), SETTINGS.batch_size, seed=1)
    for _ in range(6):
        indices = next(batches)
        padded = checkpoint.tokenizer([texts[index] for index in indices], padding=True, return_tensors="pt")
        reference(**padded, labels=targets[indices]).loss.backward()
        assert torch.nn.utils.clip_grad_norm_(reference.parameters(), 0.02) > 0.02
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    embeddings = reference.get_input_embeddings().weight.detach().numpy()
    np.testing.assert_allclose(classifier.get_token_embeddings(np.arange(len(embeddings))), embeddings, atol=1e-5)
    assert np.abs(embeddings - initial_model.encoder.word_embeddings.numpy()).max() > 1e-2
    with torch.no_grad():
        expected = reference(**checkpoint.tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.softmax(-1)
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-5)


@pytest.mark.slow
def test_training_active_embeddings_matches_training_full_matrix(checkpoints, monkeypatch):
    texts, labels = create_repetitive_task()
    # Decreasing validation scores select epoch 1, so inactive embeddings must get only that epoch's weight decay.
    decreasing_scores = itertools.count(0, -0.01)
    monkeypatch.setattr("common.training.callbacks.MacroF1.compute_metric", lambda *_: next(decreasing_scores))
    validation = (["buy cheap", "buy cheap"], ["kind", "rude"])
    classifier = TransformerClassifier(checkpoints["bert"], replace(SETTINGS, head_dropout=0.1))
    all_token_ids = np.arange(Checkpoint.find(checkpoints["bert"]).config.vocab_size)

    def fit_and_get_weights():
        classifier.fit(texts, labels, validation)
        assert classifier.best_epoch_ == 1
        return [classifier.get_token_embeddings(all_token_ids), *classifier.model_.get_weights()[1:]]

    active_weights = fit_and_get_weights()
    monkeypatch.setattr(classifier_module, "find_active_token_ids", lambda sequences: all_token_ids)
    for actual, expected in zip(active_weights, fit_and_get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
