"""The six networks with Keras's built-in recurrent layers, optimizer and `fit`, and all texts padded to one length."""

from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import keras
import numpy as np

from benchmarks.cases import SEED
from brums import networks, settings
from brums.cleaning import tokenize
from brums.vectors import load_vectors
from common.data.comments import Comments
from common.data.splits import create_stratified_folds
from common.metrics import find_f1_threshold
from common.seeds import derive_seed
from common.training.callbacks import MacroF1, create_plateau_schedule

TRAINING_CONFIG = settings.NetworkTraining(settings.MAX_LENGTHS["de"])
INFERENCE_BATCH_SIZE = 256


def predict_holdout(network: str, train: Comments, holdout: Comments, vectors: Path) -> np.ndarray:
    """Return whether a five-fold ensemble of `network` predicts each text of `holdout` to be offensive.

    It is trained on `train`, with the word vectors in the file `vectors`.
    """
    vocabulary: dict[str, int] = {}
    inputs, holdout_inputs = _encode_texts(train.texts, vocabulary), _encode_texts(holdout.texts, vocabulary)
    embeddings = load_vectors(vectors, vocabulary).lookup(["", *vocabulary])
    targets = np.array(train.labels) == "HOF"
    oof_probabilities, holdout_probabilities = np.zeros(len(targets)), []
    for fold, (train_indices, validation_indices) in enumerate(
        create_stratified_folds(train.labels, settings.CrossValidationConfig.folds, SEED)
    ):
        keras.backend.clear_session()
        keras.utils.set_random_seed(derive_seed(SEED, "fold", fold))
        model = _fit_network(
            network,
            embeddings,
            (inputs[train_indices], targets[train_indices]),
            (inputs[validation_indices], targets[validation_indices]),
        )
        oof_probabilities[validation_indices] = _predict_probabilities(model, inputs[validation_indices])[:, 1]
        holdout_probabilities.append(_predict_probabilities(model, holdout_inputs)[:, 1])
    return np.mean(holdout_probabilities, axis=0) >= find_f1_threshold(targets, oof_probabilities)[0]


def _encode_texts(texts: Sequence[str], vocabulary: dict[str, int]) -> np.ndarray:
    sequences = [
        [vocabulary.setdefault(word, len(vocabulary) + 1) for word in tokenize(text) or [""]] for text in texts
    ]
    return keras.utils.pad_sequences(sequences, TRAINING_CONFIG.max_length, padding="post", truncating="post")


def _fit_network(
    network: str, embeddings: np.ndarray, training: Sequence[np.ndarray], validation: Sequence[np.ndarray]
) -> keras.Model:
    with patch.object(networks, "Bidirectional", keras.layers.Bidirectional):
        model = networks.build_network(network, embeddings, training[0].shape[1])
    model.compile(
        keras.optimizers.Adam(TRAINING_CONFIG.learning_rate, epsilon=TRAINING_CONFIG.epsilon), "binary_crossentropy"
    )
    callbacks = [
        MacroF1(lambda: _predict_probabilities(model, validation[0]), validation[1], at_best_threshold=True),
        create_plateau_schedule(
            TRAINING_CONFIG.plateau_patience, TRAINING_CONFIG.plateau_factor, TRAINING_CONFIG.min_learning_rate
        ),
    ]
    model.fit(
        *training, batch_size=TRAINING_CONFIG.batch_size, epochs=TRAINING_CONFIG.epochs, callbacks=callbacks, verbose=0
    )
    return model


def _predict_probabilities(model: keras.Model, inputs: np.ndarray) -> np.ndarray:
    probabilities = model.predict(inputs, batch_size=INFERENCE_BATCH_SIZE, verbose=0)
    return np.hstack([1 - probabilities, probabilities])
