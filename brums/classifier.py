"""Training and inference of one network on fastText word vectors."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from brums.batches import iter_training_batches, pad_sequences
from brums.catalogue import NETWORKS
from brums.cleaning import tokenize
from brums.networks import PADDING, build_network
from brums.settings import NetworkTraining, SkipGramConfig
from brums.vectors import MAX_EXTRA_WORDS, WordVectors, load_vectors, train_corpus_vectors
from common.batching import split_into_batches
from common.errors import InputError
from common.estimators.classifier import Examples, TextClassifier
from common.seeds import DEFAULT_SEED
from common.training import devices, kernels, loops, steps
from common.training.backend import require_unforked_runtime
from common.training.callbacks import MacroF1, create_early_stopping, create_plateau_schedule
from common.training.optimizer import Adam
from common.training.seeding import use_seed

INFERENCE_BATCH_SIZE = 128
# The placeholder token of a text that is empty after cleaning, since GPU kernels reject a fully masked sequence.
EMPTY_TEXT = ""


class NetworkClassifier(TextClassifier):
    """A text classifier that trains one of `NETWORKS`.

    With validation examples, their macro F1 drives learning rate reduction on plateau and early stopping, and the
    weights of the best epoch are restored.

    Args:
        network: A key of `NETWORKS`.
        vectors: "corpus" to train word vectors on the training texts, the path of a `.vec` or `.bin` file, or
            loaded `WordVectors`.
        settings: The training hyperparameters.
        seed: The seed of initialization, dropout and shuffling. Corpus vectors are nondeterministic regardless.
        skip_gram: The hyperparameters of corpus vectors.
        max_extra_words: How many words outside the training vocabulary to keep from a `.vec` file, for inference.

    Attributes:
        model_: The Keras model, from token ids to probabilities.
        vectors_: The pretrained `WordVectors`, which also embed out-of-vocabulary words.
        vocabulary_: The token id of each training word.
        max_length_: The token count at which texts are truncated.
        history_: The training history.
        best_epoch_: The epoch whose weights are kept.
    """

    def __init__(
        self,
        network: str,
        vectors: str | WordVectors = "corpus",
        settings: NetworkTraining = NetworkTraining(),
        seed: int = DEFAULT_SEED,
        skip_gram: SkipGramConfig = SkipGramConfig(),
        max_extra_words: int = MAX_EXTRA_WORDS,
    ) -> None:
        self.network = network
        self.vectors = vectors
        self.settings = settings
        self.seed = seed
        self.skip_gram = skip_gram
        self.max_extra_words = max_extra_words

    def clean(self, text: str) -> str:
        return " ".join(tokenize(text))

    def get_summary(self) -> dict[str, Any]:
        return {"best_epoch": self.best_epoch_, "history": self.history_}

    def compute_length_ratios(self, texts: list[str]) -> np.ndarray:
        return np.array([len(tokenize(text)) for text in texts]) / self.max_length_

    def build_word_vectors(self, texts: list[str], validation_texts: Sequence[str] = ()) -> WordVectors:
        """Train or load word vectors for the cleaned `texts` and `validation_texts`. Only `texts` are trained on."""
        if isinstance(self.vectors, WordVectors):
            return self.vectors
        if self.vectors == "corpus":
            return train_corpus_vectors([text.split() for text in texts], self.skip_gram)
        if not isinstance(self.max_extra_words, Integral) or self.max_extra_words < 0:
            raise InputError(f"`max_extra_words` must be a non-negative integer. Received: {self.max_extra_words!r}")
        words = {word for text in (*texts, *validation_texts) for word in text.split()}
        return load_vectors(Path(self.vectors), words, self.max_extra_words)

    def infer_max_length(self, texts: list[str]) -> int:
        """Return `settings.max_length` if it is set, or else the 98th percentile of the token counts of `texts`."""
        return self.settings.max_length or max(1, math.ceil(np.percentile([len(text.split()) for text in texts], 98)))

    def get_state(self) -> dict[str, Any]:
        """Omits the vectors, which an ensemble stores once. Words are sorted so their order leaks no training text."""
        words = sorted(self.vocabulary_)
        embeddings = kernels.read_array(self.model_.get_layer("embedding").embeddings)
        trained_words = words if NETWORKS[self.network].trains_embeddings else []
        body_weights = self.model_.get_layer("body").get_weights()
        return {
            "classes": self.classes_.tolist(),
            "network": self.network,
            "max_length": self.max_length_,
            "words": trained_words,
            "embeddings": embeddings[[PADDING, *(self.vocabulary_[word] for word in trained_words)]],
            **{f"weight_{index}": weight for index, weight in enumerate(body_weights)},
        }

    @classmethod
    def from_state(
        cls,
        classes: list[Any],
        network: str,
        max_length: int,
        words: list[str],
        embeddings: np.ndarray,
        **body_weights: Any,
    ) -> Self:
        self = cls(network)
        self.classes_, self.max_length_ = np.array(classes), max_length
        self.vocabulary_ = {word: token_id for token_id, word in enumerate(words, 1)}
        self.model_ = build_network(network, embeddings, max_length, len(classes))
        self.model_.get_layer("body").set_weights(
            [body_weights[f"weight_{index}"] for index in range(len(body_weights))]
        )
        self._inference_step = steps.create_inference_step(self.model_.get_layer("body"))
        return self

    def _fit(self, training: Examples, validation: Examples | None) -> None:
        settings = self.settings
        self.max_length_ = self.infer_max_length(training.texts)
        self.vectors_ = self.build_word_vectors(training.texts, validation.texts if validation else ())
        self.vocabulary_, sequences = self._build_vocabulary(training.texts)

        with use_seed(self.seed), devices.get_strategy_scope():
            class_count = len(self.classes_)
            embeddings = self._build_embedding_matrix(list(self.vocabulary_))
            self.model_ = build_network(self.network, embeddings, self.max_length_, class_count)
            loss_class = (
                keras.losses.BinaryCrossentropy if class_count == 2 else keras.losses.SparseCategoricalCrossentropy
            )
            # A second model that shares the layers owns the optimizer, so `model_` retains no optimizer state.
            training_model = keras.Model(self.model_.input, self.model_.output)
            training_model.compile(Adam(settings.learning_rate, settings.epsilon), loss_class(reduction="sum"))
        self._inference_step = steps.create_inference_step(self.model_.get_layer("body"))

        callbacks = []
        if validation:
            callbacks = [
                MacroF1(self._create_predictor(validation.texts), validation.targets, at_best_threshold=True),
                create_plateau_schedule(settings.plateau_patience, settings.plateau_factor, settings.min_learning_rate),
                create_early_stopping(settings.stop_patience),
            ]
        batches = iter_training_batches(
            sequences, training.targets, settings.batch_size, self.seed, devices.get_replica_count(), self._min_length
        )
        steps_per_epoch = math.ceil(len(sequences) / settings.batch_size)
        self.history_ = loops.fit_model(training_model, batches, steps_per_epoch, settings.epochs, callbacks)
        self.best_epoch_ = callbacks[0].best_epoch if callbacks else settings.epochs

    def _predict_proba(self, texts: list[str]) -> np.ndarray:
        require_unforked_runtime()
        return self._create_predictor(texts)()

    @property
    def _min_length(self) -> int:
        """The minimum padded length. JAX recompiles for each input shape, so it gets one fixed length."""
        return 0 if devices.uses_tensorflow() else self.max_length_

    def _create_predictor(self, texts: list[str]) -> Callable[[], np.ndarray]:
        """Return a function that predicts `texts` with the current weights. Validation calls it every epoch."""
        vocabulary, sequences = self._build_vocabulary(texts)
        embeddings = self._build_embedding_matrix(list(vocabulary))
        trained_token_ids = np.array([PADDING, *(self.vocabulary_.get(word, PADDING) for word in vocabulary)])
        is_in_vocabulary = trained_token_ids != PADDING
        order = np.argsort([len(sequence) for sequence in sequences], kind="stable")
        batches = [
            pad_sequences([sequences[index] for index in indices], self._min_length)
            for indices in split_into_batches(order, INFERENCE_BATCH_SIZE)
        ]

        def predict_probabilities() -> np.ndarray:
            trained_embeddings = kernels.read_array(self.model_.get_layer("embedding").embeddings)
            embeddings[is_in_vocabulary] = trained_embeddings[trained_token_ids[is_in_vocabulary]]
            outputs = [self._inference_step([embeddings[token_ids], token_ids != PADDING]) for token_ids in batches]
            probabilities = np.concatenate(outputs)[np.argsort(order)]
            return np.hstack([1 - probabilities, probabilities]) if len(self.classes_) == 2 else probabilities

        return predict_probabilities

    def _build_vocabulary(self, texts: Sequence[str]) -> tuple[dict[str, int], list[list[int]]]:
        """Return a vocabulary of the words of `texts`, with token ids from 1, and each text as token ids."""
        vocabulary: dict[str, int] = {}
        tokenized_texts = (text.split()[: self.max_length_] or [EMPTY_TEXT] for text in texts)
        sequences = [[vocabulary.setdefault(word, len(vocabulary) + 1) for word in words] for words in tokenized_texts]
        return vocabulary, sequences

    def _build_embedding_matrix(self, words: list[str]) -> np.ndarray:
        """Return a padding row followed by the pretrained vector of each word. Padding and `EMPTY_TEXT` are zeros."""
        embeddings = self.vectors_.lookup([EMPTY_TEXT, *words])
        embeddings[[word == EMPTY_TEXT for word in (EMPTY_TEXT, *words)]] = 0
        return embeddings
