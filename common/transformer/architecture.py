"""The configs and tensor names of the supported encoders and their heads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from common.batching import split_into_batches

ROWS_PER_SHARD = 16_384


@dataclass(frozen=True)
class EncoderConfig:
    """The fields of `config.json` that define an encoder, under the same names."""

    model_type: str
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int
    layer_norm_eps: float
    hidden_dropout_prob: float
    attention_probs_dropout_prob: float
    initializer_range: float
    pad_token_id: int

    @property
    def first_position(self) -> int:
        """The position id of the first token. RoBERTa and XLM-R start at `pad_token_id + 1`."""
        return 0 if self.model_type == "bert" else self.pad_token_id + 1

    @property
    def max_length(self) -> int:
        return self.max_position_embeddings - self.first_position


class HeadNames(NamedTuple):
    """A model type's tensor names for its heads, and the `transformers` prefix of its encoder's tensors."""

    prefix: str
    pooler: str
    output: str
    masked_lm_dense: str
    masked_lm_norm: str
    masked_lm_bias: str


BERT_HEADS = HeadNames(
    "bert",
    "pooler.dense",
    "classifier",
    "cls.predictions.transform.dense",
    "cls.predictions.transform.LayerNorm",
    "cls.predictions.bias",
)
ROBERTA_HEADS = HeadNames(
    "roberta", "classifier.dense", "classifier.out_proj", "lm_head.dense", "lm_head.layer_norm", "lm_head.bias"
)


def split_embedding_shards(vocab_size: int) -> list[np.ndarray]:
    """Return the token ids below `vocab_size`, split into shards of the embedding matrix.

    One tensor for the full matrix would fragment TensorFlow's memory pool.
    """
    return split_into_batches(np.arange(vocab_size), ROWS_PER_SHARD)
