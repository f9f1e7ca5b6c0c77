"""Labelled comments: the data format that stages exchange."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Comments:
    """Parallel lists with one id, text and label per example."""

    ids: list[str]
    texts: list[str]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, indices: Iterable[int]) -> Self:
        """Return the examples at `indices`, in that order."""
        indices = list(indices)
        return type(self)(*([column[index] for index in indices] for column in (self.ids, self.texts, self.labels)))

    @classmethod
    def concatenate(cls, collections: Iterable[Self]) -> Self:
        """Return the concatenation of `collections`."""
        columns = zip(*((comments.ids, comments.texts, comments.labels) for comments in collections), strict=True)
        return cls(*([value for values in column for value in values] for column in columns))

    def compute_fingerprint(self) -> str:
        """Return a digest of the examples, which is independent of the source file's line endings and quoting."""
        return hashlib.sha256(json.dumps([self.ids, self.texts, self.labels]).encode()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        """Write the examples to `path` as JSON."""
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the examples that `save` wrote to `path`."""
        return cls(**json.loads(path.read_text(encoding="utf-8")))
