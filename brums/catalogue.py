"""The registry of networks. It is separate from the builders so that listing networks does not import Keras."""

from typing import NamedTuple


class Network(NamedTuple):
    """`builder` names a function in `brums.networks`. Unless `trains_embeddings`, the embedding layer is frozen."""

    builder: str
    trains_embeddings: bool


# Sorted by training cost, ascending. The experiment runs them in this order.
NETWORKS = {
    "cnn-2d": Network("build_cnn_2d", trains_embeddings=True),
    "pooled-gru": Network("build_pooled_gru", trains_embeddings=True),
    "gru-capsule": Network("build_gru_capsule", trains_embeddings=False),
    "lstm-capsule-attention": Network("build_lstm_capsule_attention", trains_embeddings=False),
    "lstm-gru-attention": Network("build_lstm_gru_attention", trains_embeddings=False),
    "lstm-attention": Network("build_lstm_attention", trains_embeddings=False),
}
