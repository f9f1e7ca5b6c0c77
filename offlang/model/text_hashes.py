"""The salted hashes by which a model recognizes its training texts without storing them."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from offlang.model import model_io
from offlang.model.deduplication_keys import KEY_FUNCTIONS, KEY_VERSION


class TextHashes(NamedTuple):
    """A set of texts, as salted hashes of their deduplication keys.

    Attributes:
        salt: The hexadecimal salt of every hash.
        seen: The sorted 64-bit hashes.
        key_versions: The versions of the keys. A model inherits those of the model that it was fine-tuned from.
    """

    salt: str
    seen: np.ndarray
    key_versions: list[int]

    @classmethod
    def read_from_checkpoint(cls, checkpoint: str | Path | None) -> Self:
        """Return the hashes of `checkpoint` if it is a saved model, and otherwise an empty set with a new salt."""
        if checkpoint is None or not (Path(checkpoint).expanduser() / model_io.DESCRIPTION_FILE).exists():
            return cls(secrets.token_hex(16), np.zeros(0, "<u8"), [])
        return cls(*model_io.read_model_fields(Path(checkpoint).expanduser(), cls._fields))

    def add_keys(self, keys: Iterable[str]) -> "TextHashes":
        """Return the union of this set and `keys`, which are deduplication keys of the current version."""
        seen = np.union1d(self.seen, self._hash_keys(keys))
        return TextHashes(self.salt, seen, sorted({*self.key_versions, KEY_VERSION}))

    def contains_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return whether each of `texts` has the key of a text in this set."""
        is_contained = np.zeros(len(texts), bool)
        for version in self.key_versions:
            is_contained |= np.isin(self._hash_keys(map(KEY_FUNCTIONS[version], texts)), self.seen)
        return is_contained

    def _hash_keys(self, keys: Iterable[str]) -> np.ndarray:
        salt = bytes.fromhex(self.salt)
        digests = (hashlib.blake2b(key.encode(), digest_size=8, salt=salt).digest() for key in keys)
        return np.frombuffer(b"".join(digests), "<u8")
