"""Clustering of near-duplicate texts in near-linear time.

Texts are compared without boilerplate, as sets of shingles (character 4-grams). MinHash, lexicographic adjacency and
a substring search propose a bounded number of pairs per text, and each pair is then verified exactly.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy import sparse

from common.batching import iter_bounded_batches
from common.code_points import encode_code_points

SHINGLE_LENGTH = 4
MIN_JACCARD_SIMILARITY = 0.7
# A typo, an inserted word or a truncation removes at most this many shingles. A replaced word removes more.
MAX_EDITED_SHINGLES = SHINGLE_LENGTH + 1
# One edit can change the meaning of a shorter text. An insertion removes fewer shingles, and has a lower minimum.
MIN_SHARED_SHINGLES, MIN_SHARED_SHINGLES_AFTER_INSERTION = 14, 9
# A text that shares fewer shingles can be a common phrase, so it must be a minimum fraction of a text that contains it.
MIN_CONTAINED_SHINGLES, MIN_CONTAINED_FRACTION = 30, 0.25
# The minimum length of boilerplate, and the fraction of the texts that must have it. A short phrase needs more.
BOILERPLATE_LENGTH_TO_FRACTION = {15: 0.01, 4: 0.15}
MIN_BOILERPLATE_COUNT = 20

_MIN_REMAINDER_LENGTH = 15
_MIN_SUBSTRING_LENGTH, _MAX_SUBSTRING_LENGTH = 12, 200
_BAND_COUNT, _BAND_SIZE = 20, 3
_MIN_SIGNATURE_AGREEMENT = 0.3
_MERGE_ROUND_COUNT = 2
_FREQUENCY_BUCKET_COUNT = 1 << 22
_MAX_BATCH_TEXTS, _MAX_BATCH_SHINGLES, _MAX_VERIFIED_SHINGLES = 4096, 100_000, 4_000_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MINHASH_MULTIPLIERS = (np.cumprod(np.full(_BAND_COUNT * _BAND_SIZE, _MULTIPLIER)) >> 32).astype(np.uint32) | 1


class Clusters(NamedTuple):
    """The clusters of a list of texts. Each array has one element per text.

    Attributes:
        representatives: The index of the text that represents the cluster, and is probably the original: the one
            with the fewest rare shingles that is not truncated and has no boilerplate.
        is_copy: Whether the text is its representative with one edit: a typo, an insertion or a truncation.
    """

    representatives: np.ndarray
    is_copy: np.ndarray

    def get_originals(self) -> np.ndarray:
        """Return the index of the text that each text is a copy of, or else its own index."""
        return np.where(self.is_copy, self.representatives, np.arange(len(self.is_copy)))


def cluster_near_duplicates(texts: Sequence[str], is_truncated: np.ndarray) -> Clusters:
    """Cluster texts around centres, so that a chain of similar texts does not become one cluster.

    Args:
        texts: Normalized texts. The clusters do not depend on the order of distinct texts.
        is_truncated: Whether each text is marked as truncated, so that it matches an extension of any length.
    """
    contents = _remove_boilerplate(texts)
    order = np.array(sorted(range(len(texts)), key=lambda position: (contents[position], texts[position])))
    has_boilerplate = np.array([content != text for content, text in zip(contents, texts, strict=True)])[order]
    contents = [contents[position] for position in order]
    index = _ShingleIndex(contents, is_truncated[order])
    pairs = np.r_[index.find_candidate_pairs(), _find_substring_pairs(contents)]
    centres = _assign_centres(index, index.select_similar_pairs(pairs))
    preference = np.lexsort((index.lengths, index.compute_rarities(), has_boilerplate, index.is_truncated, centres))
    representatives = preference[np.searchsorted(centres[preference], centres)]
    members = np.flatnonzero(representatives != np.arange(len(texts)))
    is_copy = np.zeros(len(texts), bool)
    is_copy[members] = index.compare_pairs(np.c_[members, representatives[members]])[1]
    inverse_order = np.argsort(order)
    return Clusters(order[representatives][inverse_order], is_copy[inverse_order])


def _remove_boilerplate(texts: Sequence[str]) -> list[str]:
    """Return `texts` without their frequent suffixes, such as signatures, and then without their frequent prefixes."""
    contents = list(texts)
    for _ in range(2):
        contents = [content[::-1] for content in contents]
        for min_length, fraction in BOILERPLATE_LENGTH_TO_FRACTION.items():
            contents = _remove_prefixes(contents, min_length, max(MIN_BOILERPLATE_COUNT, fraction * len(texts)))
    return contents


def _remove_prefixes(texts: list[str], min_length: int, min_count: float) -> list[str]:
    """Return `texts` without leading words of `min_length` or more characters that about `min_count` texts share."""
    starts = [text[:min_length] for text in texts]
    start_to_texts: dict[str, list[str]] = {start: [] for start, count in Counter(starts).items() if count >= min_count}
    for start, text in zip(starts, texts, strict=True):
        if start in start_to_texts:
            start_to_texts[start].append(text)
    start_to_prefix = {}
    for start, members in start_to_texts.items():
        members.sort()
        # In sorted order, the texts with a common prefix are consecutive. The longest prefix of a majority is used.
        prefix = max(map(commonprefix, zip(members, members[len(members) // 2 :], strict=False)), key=len)
        prefix = prefix[: prefix.rfind(" ") + 1]
        if len(prefix) >= min_length and _are_unrelated([text[len(prefix) :] for text in members]):
            start_to_prefix[start] = prefix
    return [text.removeprefix(start_to_prefix.get(start, "")) for start, text in zip(starts, texts, strict=True)]


def _are_unrelated(remainders: list[str]) -> bool:
    """Return whether the `remainders` after a prefix are long and varied, unlike those of the copies of one text."""
    max_start_count = max(Counter(remainder[: 2 * SHINGLE_LENGTH] for remainder in remainders).values())
    return median(map(len, remainders)) >= _MIN_REMAINDER_LENGTH and 5 * max_start_count <= len(remainders)


def _find_substring_pairs(texts: list[str]) -> np.ndarray:
    """Pair each of the sorted `texts` with the longest shorter one that occurs in it at the start of a word.

    Only the first `_MAX_SUBSTRING_LENGTH` characters of the shorter text are matched. A text that is as frequent
    as boilerplate is in no pair.
    """
    prefixes = [text[:_MAX_SUBSTRING_LENGTH] for text in texts]
    starts = {text[:_MIN_SUBSTRING_LENGTH] for text in texts if len(text) >= _MIN_SUBSTRING_LENGTH}
    parents: list[int] = []  # The index of the longest proper prefix of each element of `prefixes`, or -1.

    def find_longest_prefix(string: str, index: int) -> int:
        while index >= 0 and not string.startswith(prefixes[index]):
            index = parents[index]
        return index

    for index, prefix in enumerate(prefixes):
        parents.append(find_longest_prefix(prefix[:-1], index - 1) if prefix else -1)
    pairs = []
    for index, text in enumerate(texts):
        matches, offset = [parents[index]], 0
        while offset := text.find(" ", offset) + 1:
            if text[offset : offset + _MIN_SUBSTRING_LENGTH] in starts:
                suffix = text[offset : offset + _MAX_SUBSTRING_LENGTH]
                matches.append(find_longest_prefix(suffix, bisect_right(prefixes, suffix) - 1))
        if matches := [match for match in matches if match >= 0 and len(texts[match]) < len(text)]:
            pairs.append((index, max(matches, key=lambda match: len(texts[match]))))
    counts = Counter(match for _, match in pairs)
    max_count = max(MIN_BOILERPLATE_COUNT, min(BOILERPLATE_LENGTH_TO_FRACTION.values()) * len(texts))
    return np.array([pair for pair in pairs if counts[pair[1]] < max_count], int).reshape(-1, 2)


class _ShingleIndex:
    """The shingle sets and MinHash signatures of lexicographically sorted texts."""

    def __init__(self, texts: list[str], is_truncated: np.ndarray) -> None:
        self.is_truncated, self.lengths = is_truncated, np.array(list(map(len, texts)))
        batches = [
            _hash_shingles(batch) for batch in iter_bounded_batches(texts, _MAX_BATCH_TEXTS, _MAX_BATCH_SHINGLES)
        ]
        self.shingles = sparse.vstack(batches, format="csr")
        self.sizes, self.unpadded_sizes = np.hstack(list(map(_count_shingles, batches)))
        self.signatures = np.concatenate(list(map(_compute_signatures, batches)))  # (texts, hashes)

    def compute_rarities(self) -> np.ndarray:
        """Return each text's sum of inverse shingle frequencies, which a typo or an inserted word raises."""
        buckets = self.shingles.indices % _FREQUENCY_BUCKET_COUNT
        inverse_frequencies = 1 / np.maximum(np.bincount(buckets), 1).astype(np.float32)
        inverse_frequencies[1::2] = 0  # Otherwise, appending a frequent word would lower the sum.
        return np.add.reduceat(inverse_frequencies[buckets], self.shingles.indptr[:-1])

    def find_candidate_pairs(self) -> np.ndarray:
        """Pair each text with its lexicographic successor, and with the shortest text of each of its LSH buckets."""
        indices, fingerprints = np.arange(len(self.sizes)), (self.signatures >> 4).astype(np.uint8)
        by_length, pairs = np.argsort(self.lengths, kind="stable"), [np.c_[indices[:-1], indices[1:]]]
        for band in np.split(self.signatures[by_length], _BAND_COUNT, axis=1):
            buckets = band.astype(np.uint64) @ np.cumprod(np.full(_BAND_SIZE, _MULTIPLIER))
            _, first_indices, bucket_indices = np.unique(buckets, return_index=True, return_inverse=True)
            band_pairs = np.c_[by_length[first_indices[bucket_indices]], by_length]
            band_pairs = band_pairs[band_pairs[:, 0] != band_pairs[:, 1]]
            agreement = (fingerprints[band_pairs[:, 0]] == fingerprints[band_pairs[:, 1]]).mean(axis=1)
            pairs.append(band_pairs[agreement >= _MIN_SIGNATURE_AGREEMENT])
        return np.concatenate(pairs)

    def select_similar_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return the distinct pairs of near-duplicates among the (pairs, 2) text indices `pairs`."""
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        pairs = np.c_[np.divmod(np.unique(pairs.min(axis=1) * len(self.sizes) + pairs.max(axis=1)), len(self.sizes))]
        return pairs[self.compare_pairs(pairs)[0]]

    def compare_pairs(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether the texts of each pair are near-duplicates, and whether they differ by only one edit."""
        sizes = self.sizes[pairs]
        batch_ids = np.cumsum(sizes.sum(axis=1)) // _MAX_VERIFIED_SHINGLES
        shared, shared_unpadded = np.hstack(
            [
                _count_shingles(self.shingles[batch[:, 0]].multiply(self.shingles[batch[:, 1]]))
                for batch in np.split(pairs, np.flatnonzero(np.diff(batch_ids)) + 1)
            ]
        )
        smaller = pairs[np.arange(len(pairs)), sizes.argmin(axis=1)]
        removed = sizes.min(axis=1) - shared
        is_copy = (removed <= MAX_EDITED_SHINGLES) & (self.is_truncated[smaller] | (2 * shared >= sizes.max(axis=1)))
        is_similar = shared >= MIN_JACCARD_SIMILARITY * (sizes.sum(axis=1) - shared)
        is_long = shared >= np.where(removed < SHINGLE_LENGTH, MIN_SHARED_SHINGLES_AFTER_INSERTION, MIN_SHARED_SHINGLES)
        is_long |= shared == sizes.max(axis=1)  # The texts are equal without their boilerplate.
        min_count = np.clip(MIN_CONTAINED_FRACTION * sizes.max(axis=1), MIN_SHARED_SHINGLES, MIN_CONTAINED_SHINGLES)
        is_contained = (shared_unpadded == self.unpadded_sizes[smaller]) & (shared >= min_count)
        return is_long & (is_copy | is_similar | is_contained), is_long & is_copy


def _hash_shingles(texts: list[str]) -> sparse.csr_array:
    """Return the (texts, 2³⁰) shingle indicators.

    Padding makes an edit cost the same at every position. The shingles that include it are in the odd columns.
    """
    padding = "\0" * (SHINGLE_LENGTH - 1)
    joined_texts = f"{padding}{padding.join(texts)}{padding}"
    code_points = encode_code_points(joined_texts)
    hashes = np.zeros(len(code_points) - len(padding), np.uint64)
    for offset in range(SHINGLE_LENGTH):
        hashes = ((hashes ^ hashes >> 29) + code_points[offset : offset + len(hashes)]) * _MULTIPLIER
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) + len(padding) for text in texts])
    is_padded = (code_points[: len(hashes)] == 0) | (code_points[len(padding) :] == 0)
    entries = np.sort(rows << 32 | hashes >> 35 << 1 | is_padded)
    entries = entries[np.r_[True, entries[1:] != entries[:-1]]]
    row_offsets = np.searchsorted(entries >> 32, np.arange(len(texts) + 1, dtype=np.uint64)).astype(np.int32)
    return sparse.csr_array((np.ones(len(entries), bool), entries.astype(np.int32), row_offsets), (len(texts), 1 << 30))


def _count_shingles(shingles: sparse.csr_array) -> np.ndarray:
    """Return the (2, texts) counts of all shingles, and of those without padding."""
    cumulative_padded_counts = np.r_[0, np.cumsum(shingles.indices & 1)][shingles.indptr]
    return np.diff([shingles.indptr, shingles.indptr - cumulative_padded_counts])


def _compute_signatures(shingles: sparse.csr_array) -> np.ndarray:
    hashes, row_offsets = shingles.indices.astype(np.uint32), shingles.indptr[:-1]
    return np.stack([np.minimum.reduceat(hashes * factor, row_offsets) for factor in _MINHASH_MULTIPLIERS], axis=1)


def _assign_centres(index: _ShingleIndex, edges: np.ndarray) -> np.ndarray:
    """Return the centre of each text's cluster. A text is a near-duplicate of it, or one edit from such a text."""
    indices = np.arange(len(index.sizes))
    centres = _cluster_stars(edges, len(indices))
    # The edges are a sample of the similar pairs, so a large cluster is at first split into several.
    for _ in range(_MERGE_ROUND_COUNT):
        centres = _cluster_stars(index.select_similar_pairs(centres[edges]), len(indices))[centres]
    is_outlier = centres != indices
    is_outlier[is_outlier] = ~index.compare_pairs(np.c_[indices, centres][is_outlier])[0]
    centres[is_outlier] = indices[is_outlier]

    is_single = np.bincount(centres)[centres] == 1
    edges = edges[is_single[edges].any(axis=1)]
    copy_edges = edges[index.compare_pairs(edges)[1]]
    sources, targets = np.r_[copy_edges, copy_edges[:, ::-1]].T
    single_indices, edge_indices = np.unique(sources[~is_single[targets]], return_index=True)
    centres[single_indices] = centres[targets[~is_single[targets]][edge_indices]]
    is_single[single_indices] = False
    return _cluster_stars(edges[is_single[edges].all(axis=1)], len(indices))[centres]


def _cluster_stars(edges: np.ndarray, node_count: int) -> np.ndarray:
    """Return each node's centre. In descending order of degree, an unassigned node takes its unassigned neighbours."""
    graph = sparse.csr_array((np.ones(2 * len(edges), bool), np.r_[edges, edges[:, ::-1]].T), (node_count, node_count))
    degrees, offsets, neighbours = np.diff(graph.indptr), graph.indptr.tolist(), graph.indices.tolist()
    node_to_centre: dict[int, int] = {}
    for node in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)].tolist():
        if node_to_centre.setdefault(node, node) == node:
            for neighbour in neighbours[offsets[node] : offsets[node + 1]]:
                node_to_centre.setdefault(neighbour, node)
    return np.array([node_to_centre.get(node, node) for node in range(node_count)])
