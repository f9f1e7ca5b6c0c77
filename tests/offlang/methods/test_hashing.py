from collections import Counter

import numpy as np
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from offlang.methods.hashing import count_ngrams, stack_counts


def count_hashed_ngrams(texts):
    return stack_counts(count_ngrams(texts, 6, 2))


def count_reference_ngrams(text):
    characters, words = f" {text} ", tuple(regex.findall(r"[\p{L}\p{M}\p{N}]+", text))
    return Counter(
        tokens[start : start + length]
        for tokens, max_length in ((characters, 6), (words, 2))
        for length in range(1, max_length + 1)
        for start in range(len(tokens) - length + 1)
    )


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.lists(st.text(st.sampled_from("ab !மு்😀"), max_size=20), min_size=1, max_size=4))
def test_count_ngrams_matches_gram_matrix_of_unhashed_counts(texts):
    reference_counts = list(map(count_reference_ngrams, texts))
    expected_gram_matrix = [
        [sum(count * second[ngram] for ngram, count in first.items()) for second in reference_counts]
        for first in reference_counts
    ]
    # Dropping the empty buckets preserves the products, and avoids transposing 2**22 columns for each example.
    counts = count_hashed_ngrams(texts)
    buckets, columns = np.unique(counts.indices, return_inverse=True)
    counts = sparse.csr_array((counts.data, columns, counts.indptr), shape=(counts.shape[0], len(buckets)))
    np.testing.assert_array_equal((counts @ counts.T).toarray(), expected_gram_matrix)


def test_count_ngrams_is_independent_of_batch():
    texts = ["", "some words"] * 1500
    assert (count_hashed_ngrams(texts)[-2:] != count_hashed_ngrams(texts[:2])).nnz == 0
