import gc

import pytest
import tensorflow as tf

from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import pretrain_masked_lm
from common.transformer.settings import MaskedLMConfig
from tests.support import create_toy_task


def count_live_variables():
    gc.collect()
    return sum(issubclass(type(instance), tf.Variable) for instance in gc.get_objects())


@pytest.mark.usefixtures("each_shape_mode")
@pytest.mark.slow
def test_training_and_inference_leak_no_variables(checkpoints, tmp_path):
    settings = MaskedLMConfig(1e-3, 1, 8, 0.1, 0.0, layers=1)
    initial_count = count_live_variables()
    pretrain_masked_lm(checkpoints["bert"], create_toy_task(8)[0], tmp_path / "adapted", settings)
    TransformerClassifier(tmp_path / "adapted", settings).fit(*create_toy_task(8), create_toy_task(4)).predict(["film"])
    assert count_live_variables() <= initial_count
