"""The classification head and the masked-LM head."""

from typing import Any

import keras
from keras import ops

from common.training import kernels
from common.transformer.architecture import split_embedding_shards
from common.transformer.encoder import Encoder
from common.transformer.layers import Linear, create_layer_norm, gelu
from common.transformer.layout import Layout


class ClassificationModel(keras.Model):
    """Maps each text's first token to logits, (rows, slots, class_count), through a tanh pooler and dropout."""

    def __init__(self, encoder: Encoder, class_count: int, dropout_rate: float) -> None:
        super().__init__(dtype=encoder.dtype_policy, autocast=False)
        hidden_size = encoder.config.hidden_size
        self.trace_config = encoder.config, dropout_rate
        self.encoder = encoder
        self.pooler = Linear(hidden_size, hidden_size, self.dtype_policy)
        self.dropout = keras.layers.Dropout(dropout_rate, dtype="float32")
        self.classifier = Linear(hidden_size, class_count, "float32")
        self.built = True

    def call(self, inputs: dict[str, Any], training: bool = False) -> Any:
        states, output_layout = self.encoder(inputs, training=training)
        return output_layout.to_rows(self.compute_logits(states, training))

    def compute_logits(self, states: Any, training: bool = False) -> Any:
        """Map `states`, (texts, hidden_size), to logits, (texts, class_count). `training` enables dropout."""
        return self.classifier(self.dropout(ops.tanh(self.pooler(states)), training=training))


class MaskedLanguageModel(keras.Model):
    """Predicts the tokens at `output_positions`, with an output matrix tied to the token embeddings.

    Returns each prediction's cross-entropy against `target_ids`; both are (rows, slots). Logits in that layout would
    take gigabytes. The embedding matrix is held in `embedding_shards`, and the encoder's is unused.
    """

    def __init__(self, encoder: Encoder, vocab_size: int) -> None:
        super().__init__(dtype=encoder.dtype_policy)
        config = self.trace_config = encoder.config
        self.encoder = encoder
        self.encoder.word_embeddings.trainable = False
        self.embedding_shards = [
            self.add_weight(shape=(len(token_ids), config.hidden_size), initializer="zeros", autocast=False)
            for token_ids in split_embedding_shards(vocab_size)
        ]
        self.transform = Linear(config.hidden_size, config.hidden_size, self.dtype_policy)
        self.norm = create_layer_norm(config)
        self.bias = self.add_weight(shape=(vocab_size,), initializer="zeros", autocast=False, name="bias")
        self.built = True

    def call(self, inputs: dict[str, Any], training: bool = False) -> Any:
        logits, output_layout = self.compute_logits(inputs, training)
        target_ids = output_layout.flatten(inputs["target_ids"])
        return output_layout.to_rows(ops.sparse_categorical_crossentropy(target_ids, logits, from_logits=True))

    def compute_logits(self, inputs: dict[str, Any], training: bool = False) -> tuple[Any, Layout]:
        """Return the logits for `inputs`, (output tokens, vocab_size), and their layout. `training` enables dropout."""
        token_ids = inputs["token_ids"]
        inputs_embeds, matrices, shard_offset = 0.0, [], 0
        for shard in self.embedding_shards:
            shard_indices = ops.clip(token_ids - shard_offset, 0, shard.shape[0] - 1)
            rows, matrix = kernels.take_rows_and_matrix(shard, shard_indices)
            inputs_embeds += rows * ops.cast(shard_indices == token_ids - shard_offset, "float32")[..., None]
            matrices.append(matrix)
            shard_offset += shard.shape[0]

        states, output_layout = self.encoder({**inputs, "inputs_embeds": inputs_embeds}, training=training)
        states = ops.transpose(ops.cast(self.norm(gelu(self.transform(states))), self.compute_dtype))
        # With this operand order, the embedding matrix and its gradient are never transposed.
        logits = ops.concatenate([ops.matmul(ops.cast(matrix, states.dtype), states) for matrix in matrices])
        return ops.cast(ops.transpose(logits), "float32") + self.bias, output_layout
