"""Word vectors: trained by fastText on the training text, or read from a `.bin` or `.vec` file."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from brums.cleaning import tokenize
from brums.settings import SkipGramConfig
from brums.skip_gram import require_fasttext, train_skip_gram
from brums.vector_files import check_bin_file, read_vec_file
from common.data.downloads import Download
from common.errors import InputError
from common.seeds import derive_seed

# fastText sorts a `.vec` file by frequency. At 300 dimensions these take 240 MB, in memory and in a saved model.
MAX_EXTRA_WORDS = 200_000
_FNV_OFFSET_BASIS, _FNV_PRIME = 2166136261, 16777619
_MAX_CACHED_WORDS = 50_000


class WordVectors(ABC):
    """A mapping from words to vectors. The first rows of `matrix` are those of `words`, in order."""

    def __init__(self, words: Sequence[str], matrix: np.ndarray) -> None:
        self.word_to_index = {word: index for index, word in enumerate(words)}
        self.matrix = matrix
        self._cache: dict[str, np.ndarray] = {}

    def __sklearn_clone__(self) -> Self:
        return self

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return the vectors of `words`, of shape (words, dimensions). Unknown words get deterministic vectors."""
        if len(self._cache) > _MAX_CACHED_WORDS:
            self._cache = {}
        cache = self._cache
        cache.update({word: self._compute_vector(word) for word in words if word not in cache})
        return np.array([cache[word] for word in words], np.float32).reshape(len(words), self.matrix.shape[1])

    def get_state(self) -> dict[str, Any]:
        # Sorted, because the order of first occurrence would leak the training texts.
        words = sorted(self.word_to_index)
        indices = np.r_[[self.word_to_index[word] for word in words], len(words) : len(self.matrix)].astype(int)
        return {"words": words, "matrix": self.matrix[indices]}

    @classmethod
    def from_state(cls, **state: Any) -> Self:
        return cls(**state)

    @abstractmethod
    def _compute_vector(self, word: str) -> np.ndarray: ...


class SubwordVectors(WordVectors):
    """A fastText model: a word's vector is the mean of its row, if any, and the buckets of its character n-grams.

    The mean is computed in NumPy, so that a saved model is plain arrays and never reaches fastText's C++ parser.

    Args:
        words: The vocabulary.
        matrix: One row per word, followed by one per hash bucket.
        shortest: The minimum character n-gram length (fastText's `minn`).
        longest: The maximum character n-gram length (fastText's `maxn`).
    """

    def __init__(self, words: Sequence[str], matrix: np.ndarray, shortest: int, longest: int) -> None:
        super().__init__(words, matrix)
        self.shortest, self.longest = shortest, longest

    @classmethod
    def read_bin_file(cls, path: Path) -> Self:
        """Return the vectors of the fastText `.bin` model at `path`."""
        import fasttext

        model = fasttext.load_model(str(path))
        settings, words = model.f.getArgs(), model.get_words(on_unicode_error="surrogateescape")
        return cls(words, model.get_input_matrix(), settings.minn, settings.maxn)

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "shortest": self.shortest, "longest": self.longest}

    def _compute_vector(self, word: str) -> np.ndarray:
        indices = [self.word_to_index[word]] if word in self.word_to_index else []
        bucket_count = len(self.matrix) - len(self.word_to_index)
        # fastText's FNV-1a hash reads each byte as signed.
        characters = [memoryview(character.encode()).cast("b") for character in f"<{word}>"]
        for start in range(len(characters) if bucket_count else 0):
            ngram_hash = _FNV_OFFSET_BASIS
            for length, character in enumerate(characters[start : start + self.longest], 1):
                for byte in character:
                    ngram_hash = (ngram_hash ^ byte) * _FNV_PRIME & 0xFFFFFFFF
                if length >= self.shortest and (length > 1 or 0 < start < len(characters) - 1):
                    indices.append(len(self.word_to_index) + ngram_hash % bucket_count)
        return self.matrix[indices].sum(axis=0) / max(len(indices), 1)


class ListedVectors(WordVectors):
    """Vectors for a fixed vocabulary. An out-of-vocabulary word gets Gaussian noise, seeded by the word.

    Args:
        words: The vocabulary.
        matrix: One row per word.
        noise: The mean and standard deviation of the noise. The default is those of `matrix`.
    """

    def __init__(self, words: Sequence[str], matrix: np.ndarray, noise: Sequence[float] = ()) -> None:
        super().__init__(words, matrix)
        self.noise = noise or _compute_noise_parameters(matrix)

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "noise": self.noise}

    def _compute_vector(self, word: str) -> np.ndarray:
        if word in self.word_to_index:
            return self.matrix[self.word_to_index[word]]
        mean, std = self.noise
        return np.random.default_rng(derive_seed(0, word)).normal(mean, std, int(self.matrix.shape[1]))


def train_corpus_vectors(tokenized_texts: Sequence[Sequence[str]], settings: SkipGramConfig) -> SubwordVectors:
    """Return skip-gram vectors trained on `tokenized_texts` with `settings`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "vectors.bin")
        train_skip_gram(tokenized_texts, settings, path)
        return SubwordVectors.read_bin_file(path)


def load_vectors(path: Path, words: Collection[str], max_extra_words: int = 0) -> WordVectors:
    """Return the vectors of an entire fastText `.bin` model, or of a subset of a `.vec` file.

    Args:
        path: The file.
        words: The training vocabulary to read from a `.vec` file. Only these words determine the noise parameters.
        max_extra_words: How many other words to read from a `.vec` file for inference: the first ones that
            `tokenize` can produce.
    """
    check_vectors_file(path)
    if path.suffix.lower() == ".vec":
        training_words = set(words)
        vectors = read_vec_file(path, training_words, max_extra_words, lambda word: tokenize(word) == [word])
        noise = _compute_noise_parameters(np.stack([vectors[word] for word in vectors if word in training_words]))
        return ListedVectors(list(vectors), np.stack(list(vectors.values())), noise)
    return _load_bin_file(path.resolve(), path.stat().st_mtime_ns)


def check_vectors_file(path: Path) -> None:
    """Raise `InputError` unless `path` is a `.vec` file, or a `.bin` file and fasttext is installed."""
    if not path.is_file():
        raise InputError(f"`vectors` must be corpus, wiki or a file path, and there is no file {path}.")
    if path.suffix.lower() not in (".vec", ".bin"):
        raise InputError(f"{path} must be an uncompressed fastText file with the extension .vec or .bin.")
    if path.suffix.lower() == ".bin":
        require_fasttext(f"Reading {path}")


def get_wikipedia_download(language: str) -> Download:
    """Return the paper's vectors for `language`. No checksum is published, so `read_vec_file` checks the word count."""
    url = f"https://dl.fbaipublicfiles.com/fasttext/vectors-wiki/wiki.{language}.vec"
    return Download(
        url, None, "fasttext", "The Wikipedia vectors (Bojanowski et al., 2017; CC BY-SA 3.0) are gigabytes."
    )


def _compute_noise_parameters(matrix: np.ndarray) -> list[float]:
    return [float(matrix.mean()), float(matrix.std())]


@lru_cache(maxsize=1)
def _load_bin_file(path: Path, mtime_ns: int) -> SubwordVectors:
    """Cached, since every fold of every network loads the same file. `mtime_ns` invalidates the cache."""
    check_bin_file(path)
    try:
        return SubwordVectors.read_bin_file(path)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{path} cannot be loaded as a fastText model: {error}") from error
