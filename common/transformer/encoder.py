"""The encoder of BERT, RoBERTa and XLM-R, on packed batches."""

from functools import partial
from typing import Any

import keras
from keras import ops

from common.training.compilation import call_with_shared_trace
from common.training.kernels import matmul_with_float32_output, read_tensor, take_rows
from common.transformer.architecture import EncoderConfig
from common.transformer.layers import Linear, create_layer_norm, gelu
from common.transformer.layout import Layout
from common.transformer.packing import EMPTY


class Block(keras.layers.Layer):
    """Self-attention within each text, then a feed-forward network, each with a residual connection and a layer norm.

    Takes the flat hidden states of the query tokens (`queries`) and of the key and value tokens (`states`), each
    with its layout, and returns new hidden states for `queries`. Vaswani et al., 2017.

    Under mixed precision, only matrix products use bfloat16. All other operations use float32.
    """

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config = self.trace_config = config

    def build(self, _: Any = None) -> None:
        config, dtype = self.config, self.dtype_policy
        hidden_size = config.hidden_size
        self.query = Linear(hidden_size, hidden_size, dtype)
        self.key = Linear(hidden_size, hidden_size, dtype)
        self.value = Linear(hidden_size, hidden_size, dtype)
        self.attention_dropout = keras.layers.Dropout(config.attention_probs_dropout_prob, dtype="float32")
        self.attention_output = Linear(hidden_size, hidden_size, dtype)
        self.attention_norm = create_layer_norm(config)
        self.intermediate = Linear(hidden_size, config.intermediate_size, dtype, transposed=True)
        self.activation = gelu
        self.feed_forward_output = Linear(config.intermediate_size, hidden_size, dtype)
        self.feed_forward_norm = create_layer_norm(config)
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob, dtype="float32")

    def call(self, queries: Any, states: Any, query_layout: Layout, layout: Layout, training: bool = False) -> Any:
        attended = self.attention_output(self._compute_attention(queries, states, query_layout, layout, training))
        hidden = self.attention_norm(queries + self.dropout(attended, training=training))
        transformed = self.feed_forward_output(self.activation(self.intermediate(hidden)))
        return self.feed_forward_norm(hidden + self.dropout(transformed, training=training))

    def _compute_attention(
        self, queries: Any, states: Any, query_layout: Layout, layout: Layout, training: bool
    ) -> Any:
        head_count = self.config.num_attention_heads
        head_size = self.config.hidden_size // head_count
        matmul = partial(matmul_with_float32_output, compute_dtype=self.compute_dtype)

        def split_heads(projections: Any, token_layout: Layout) -> Any:
            rows = token_layout.to_rows(ops.reshape(projections, (-1, head_count, head_size)))
            return ops.transpose(rows, (0, 2, 1, 3))  # (rows, heads, columns, head_size)

        query = split_heads(self.query(queries) * head_size**-0.5, query_layout)
        key, value = split_heads(self.key(states), layout), split_heads(self.value(states), layout)
        scores = matmul(query, key, transpose_right=True)  # (rows, heads, queries, columns)
        is_other_text = ops.expand_dims(query_layout.segments, (1, 3)) != ops.expand_dims(layout.segments, (1, 2))
        weights = ops.softmax(scores - 1e9 * ops.cast(is_other_text, "float32"))
        context = matmul(self.attention_dropout(weights, training=training), value)
        return ops.reshape(query_layout.flatten(ops.transpose(context, (0, 2, 1, 3))), (-1, head_count * head_size))


class Encoder(keras.layers.Layer):
    """Maps the `inputs` of a `PackedBatch` to the final hidden states of the tokens at `output_positions`.

    Returns them flat, (output tokens, hidden_size), with the `Layout` that arranges them as (rows, slots).
    An optional input `inputs_embeds`, (rows, row_length, hidden_size), replaces the token embedding lookup.
    A text's states are independent of the other texts in its row. Devlin et al., 2019; Conneau et al., 2020.
    """

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.config = config

    def build(self, _: Any = None) -> None:
        config = self.config

        def add_embedding_matrix(name: str, row_count: int) -> keras.Variable:
            # Autocasting would convert the full matrix to bfloat16 in order to read a few rows.
            return self.add_weight(
                shape=(row_count, config.hidden_size), initializer="zeros", autocast=False, name=name
            )

        self.word_embeddings = add_embedding_matrix("word_embeddings", config.vocab_size)
        self.position_embeddings = add_embedding_matrix("position_embeddings", config.max_position_embeddings)
        self.type_embeddings = add_embedding_matrix("type_embeddings", config.type_vocab_size)
        self.embedding_norm = create_layer_norm(config)
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob, dtype="float32")
        self.blocks = [Block(config, dtype=self.dtype_policy) for _ in range(config.num_hidden_layers)]
        for block in self.blocks:
            block.build()

    def call(self, inputs: dict[str, Any], training: bool = False) -> tuple[Any, Layout]:
        layout = Layout.from_segments(inputs["segments"])
        if "inputs_embeds" in inputs:
            token_embeddings = layout.flatten(inputs["inputs_embeds"])
        else:
            token_embeddings = take_rows(self.word_embeddings, layout.flatten(inputs["token_ids"]))
        positions = layout.flatten(inputs["positions"]) + self.config.first_position
        embedded = (
            token_embeddings + take_rows(self.position_embeddings, positions) + read_tensor(self.type_embeddings)[0]
        )

        columns = ops.maximum(inputs["output_positions"], 0)
        segments = ops.take_along_axis(layout.segments, columns, axis=1)
        output_layout = Layout.from_segments(ops.where(inputs["output_positions"] == EMPTY, EMPTY, segments))
        output_indices = output_layout.flatten(layout.get_token_indices(columns))
        return self.encode(embedded, layout, output_layout, output_indices, training), output_layout

    def encode(
        self, embedded: Any, layout: Layout, output_layout: Layout, output_indices: Any, training: bool = False
    ) -> Any:
        """Return the final hidden states of the tokens at `output_indices`: (output tokens, hidden_size).

        Args:
            embedded: The sum of each token's embeddings, (tokens, hidden_size).
            layout: The layout of `embedded`.
            output_layout: The layout of the result.
            output_indices: Indices into the first axis of `embedded`.
            training: Whether dropout is active.
        """
        states = self.dropout(self.embedding_norm(embedded), training=training)  # (tokens, hidden_size)
        for block in self.blocks[:-1]:
            states = call_with_shared_trace(block, states, states, layout, layout, training=training)
        # Nothing attends to the last block's output, so it is computed only for the output tokens.
        return self.blocks[-1](take_rows(states, output_indices), states, output_layout, layout, training=training)
