"""Token ids from a tokenizer, without the masks and offsets that calling a `transformers` tokenizer computes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple


class TextEncoder(NamedTuple):
    """What training and inference need from a tokenizer.

    Attributes:
        encode_texts: Maps texts and a maximum length, or None for no truncation, to each text's token ids with
            special tokens.
        vocab_size: The number of tokens, special ones included.
        special_token_ids: The ids of the special tokens.
        mask_token_id: The id of the mask token.
        special_tokens_per_text: The number of special tokens that `encode_texts` adds to a text.
    """

    encode_texts: Callable[[Sequence[str], int | None], list[list[int]]]
    vocab_size: int
    special_token_ids: list[int]
    mask_token_id: int
    special_tokens_per_text: int


def create_text_encoder(tokenizer: Any) -> TextEncoder:
    """Return the `TextEncoder` of the `transformers` tokenizer `tokenizer`."""
    if tokenizer.is_fast:
        encode_texts = partial(encode_with_backend, tokenizer.backend_tokenizer, tokenizer.truncation_side)
    else:  # Those that read bpe.codes are written in Python.
        encode_texts = partial(_encode_in_python, tokenizer)
    special_token_ids, special_tokens_per_text = tokenizer.all_special_ids, tokenizer.num_special_tokens_to_add()
    return TextEncoder(
        encode_texts, len(tokenizer), special_token_ids, tokenizer.mask_token_id, special_tokens_per_text
    )


def encode_with_backend(
    backend: Any, truncation_side: str, texts: Sequence[str], max_length: int | None
) -> list[list[int]]:
    """Implement `TextEncoder.encode_texts` with `backend`, a `tokenizers.Tokenizer`, which is left without padding."""
    backend.no_padding()
    if max_length is None:
        backend.no_truncation()
    else:
        backend.enable_truncation(max_length, direction=truncation_side)
    return [encoding.ids for encoding in backend.encode_batch_fast(list(texts))]


def _encode_in_python(tokenizer: Any, texts: Sequence[str], max_length: int | None) -> list[list[int]]:
    truncation = max_length is not None
    return [tokenizer.encode(text, truncation=truncation, max_length=max_length, verbose=False) for text in texts]
