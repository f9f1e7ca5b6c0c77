"""Vectorized counting of hashed character and word n-grams.

Saved models depend on `BUCKET_BITS` and on the hash functions.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from common.batching import iter_bounded_batches
from common.code_points import CodePointTable, encode_code_points

BUCKET_BITS = 22
BUCKETS = 1 << BUCKET_BITS
# A key is `bucket << _TEXT_BITS | text_index`. As a uint32, it sorts faster than as a uint64.
_TEXT_BITS = 32 - BUCKET_BITS
_TEXT_MASK = np.uint32((1 << _TEXT_BITS) - 1)
_MAX_BATCH_TEXTS, _MAX_BATCH_CHARACTERS = 1 << _TEXT_BITS, 30_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WORD_POWERS = np.cumprod(np.full(64, 0xC2B2AE3D27D4EB4F, np.uint64))
_IS_WORD_CHARACTER = CodePointTable(lambda character: unicodedata.category(character)[0] in "LMN")


def count_ngrams(texts: Sequence[str], max_char_ngram: int, max_word_ngram: int) -> Iterator[sparse.coo_array]:
    """Count the hashed n-grams of each text.

    Args:
        texts: The cleaned texts. Each is padded with one space at both ends.
        max_char_ngram: The maximum length of a character n-gram.
        max_word_ngram: The maximum length of a word n-gram.

    Yields:
        A (batch size, `BUCKETS`) count matrix for each consecutive batch of `texts`. Its entries are sorted by bucket,
        so that a lookup by bucket reads memory sequentially.
    """
    for batch in iter_bounded_batches(texts, _MAX_BATCH_TEXTS, _MAX_BATCH_CHARACTERS):
        code_points = encode_code_points(f" {'  '.join(batch)} ")
        text_indices = np.repeat(np.arange(len(batch), dtype=np.uint32), [len(text) + 2 for text in batch])
        word_hashes, word_starts = _hash_words(code_points)
        keys = [
            *_iter_ngram_keys(code_points.astype(np.uint64), text_indices, max_char_ngram),
            *_iter_ngram_keys(word_hashes, text_indices[word_starts], max_word_ngram),
        ]
        unique_keys, counts = _count_keys(np.concatenate(keys))
        coordinates = (unique_keys & _TEXT_MASK).view(np.int32), (unique_keys >> _TEXT_BITS).view(np.int32)
        yield sparse.coo_array((counts, coordinates), shape=(len(batch), BUCKETS))


def stack_counts(batches: Iterable[sparse.coo_array]) -> sparse.csr_array:
    """Return the `batches` of `count_ngrams` as one matrix, in half the peak memory of `sparse.vstack`."""
    counts, buckets, row_sizes = bytearray(), bytearray(), [0]
    for batch in batches:
        rows = batch.tocsr()
        counts += rows.data.data
        buckets += rows.indices.astype(np.int32, copy=False).data
        row_sizes += np.diff(rows.indptr).tolist()
    row_offsets = np.cumsum(row_sizes, dtype=sparse.get_index_dtype(maxval=sum(row_sizes)))
    arrays = np.frombuffer(counts, np.float32), np.frombuffer(buckets, np.int32), row_offsets
    return sparse.csr_array(arrays, shape=(len(row_sizes) - 1, BUCKETS))


def _iter_ngram_keys(tokens: np.ndarray, text_indices: np.ndarray, max_length: int) -> Iterator[np.ndarray]:
    """For each n-gram length, yield the key of every n-gram that lies within one text."""
    hashes = np.ones_like(tokens)
    for length in range(1, min(max_length, len(tokens)) + 1):
        ngram_count = len(tokens) - length + 1
        hashes = hashes[:ngram_count]
        hashes ^= hashes >> 29
        hashes += tokens[length - 1 :]
        hashes *= _MULTIPLIER
        keys = (hashes >> 32).astype(np.uint32) & ~_TEXT_MASK | text_indices[:ngram_count]
        yield keys[text_indices[:ngram_count] == text_indices[length - 1 :]]


def _count_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort `keys` in place, and return the distinct ones and their float32 counts, faster than `np.unique` does."""
    keys.sort()
    offsets = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    return keys.take(offsets[:-1]), np.diff(offsets).astype(np.float32)


def _hash_words(code_points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash and the start index of each run of letters, marks (such as vowel signs) and digits."""
    is_word_character = np.frombuffer(_IS_WORD_CHARACTER.get_values(code_points), bool)
    # The padding ensures that the first and the last character are outside words.
    boundaries = np.flatnonzero(is_word_character[1:] != is_word_character[:-1]) + 1
    starts, lengths = boundaries[::2], boundaries[1::2] - boundaries[::2]
    run_starts = np.cumsum(lengths) - lengths
    offsets_in_word = np.arange(lengths.sum()) - np.repeat(run_starts, lengths)
    terms = code_points[is_word_character] * _WORD_POWERS.take(offsets_in_word & len(_WORD_POWERS) - 1)
    return np.add.reduceat(terms, run_starts), starts
