"""Checkpoints of model type `roberta`, whose tokenizer is byte-level BPE, against PyTorch `transformers`."""

import numpy as np
import pytest
import torch
import transformers

from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from tests.support import create_toy_task, write_tiny_checkpoint
from wlvrit.language import adapt_language
from wlvrit.transformer import WlvritClassifier

MAX_LENGTH = 48
TEXTS = ["the film was lovely", "idiot", "", "völliger Unsinn", "നല്ല സിനിമ", "we saw this clown today " * 5 + "too"]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_tiny_checkpoint(tmp_path_factory.mktemp("roberta"), "roberta")


def predict_with_pytorch(directory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    inputs = tokenizer(TEXTS, padding=True, truncation=True, max_length=MAX_LENGTH, return_tensors="pt")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(directory)
    assert isinstance(model, transformers.RobertaForSequenceClassification)
    with torch.no_grad():
        return model(**inputs).logits.softmax(dim=1).numpy()


def test_roberta_probabilities_match_pytorch(checkpoint, tmp_path):
    torch.manual_seed(0)
    model = transformers.RobertaForSequenceClassification.from_pretrained(checkpoint, initializer_range=0.5)
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(checkpoint).save_pretrained(tmp_path)
    expected = predict_with_pytorch(tmp_path)
    assert np.ptp(expected[:, 0]) > 1e-3
    classifier = WlvritClassifier.from_state(["kind", "rude"], MAX_LENGTH, tmp_path)
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-5)


@pytest.mark.slow
def test_adapted_and_fine_tuned_roberta_loads_in_pytorch(checkpoint, tmp_path):
    texts, labels = create_toy_task(32)
    arguments = {"max_length": MAX_LENGTH, "precision": "float32"}
    adapt_language(checkpoint, texts, tmp_path / "adapted", MaskedLMConfig(1e-3, 1, 8, 0.1, 0.0, **arguments))
    classifier = WlvritClassifier(tmp_path / "adapted", FineTuningConfig(1e-3, 1, 8, 0.1, 0.0, **arguments))
    classifier.fit(texts, labels).save_checkpoint(tmp_path / "tuned", other_heads=False)
    assert transformers.AutoConfig.from_pretrained(tmp_path / "tuned").architectures == [
        "RobertaForSequenceClassification"
    ]
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), predict_with_pytorch(tmp_path / "tuned"), atol=1e-5)
