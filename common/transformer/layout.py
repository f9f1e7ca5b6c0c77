"""Converting between packed rows and the flat token axis, inside a model."""

from typing import Any, NamedTuple

from keras import ops

from common.training.kernels import has_static_shape
from common.transformer.packing import EMPTY


class Layout(NamedTuple):
    """The mapping between packed rows, which only attention needs, and the flat token axis of all other layers.

    With dynamic shapes the flat axis omits the padding. With static shapes it is a reshape, and the indices are None.
    """

    segments: Any  # (rows, columns): the slot of the text at each position, or EMPTY
    unpad_indices: Any = None  # (tokens,): the row-major position of each token of the flat axis
    pad_indices: Any = None  # (rows, columns): each position's index on the flat axis

    @classmethod
    def from_segments(cls, segments: Any) -> "Layout":
        """Return the layout of `segments`, (rows, columns)."""
        if has_static_shape(segments):
            return cls(segments)
        # The first position is always included, as a replica's shard of a small batch may be all padding.
        is_included = (ops.reshape(segments, (-1,)) != EMPTY) | (ops.arange(ops.size(segments), dtype="int32") == 0)
        pad_indices = ops.cumsum(ops.cast(is_included, "int32")) - 1
        return cls(
            segments, ops.cast(ops.nonzero(is_included)[0], "int32"), ops.reshape(pad_indices, ops.shape(segments))
        )

    def flatten(self, rows: Any) -> Any:
        """Convert `rows` from (rows, columns, ...) to (tokens, ...)."""
        tokens = ops.reshape(rows, (-1, *rows.shape[2:]))
        return tokens if self.unpad_indices is None else ops.take(tokens, self.unpad_indices, axis=0)

    def to_rows(self, tokens: Any) -> Any:
        """Convert `tokens` from (tokens, ...) to (rows, columns, ...). Padding holds arbitrary values; mask it."""
        if self.pad_indices is None:
            return ops.reshape(tokens, (*self.segments.shape, *tokens.shape[1:]))
        return ops.take(tokens, self.pad_indices, axis=0)

    def get_token_indices(self, columns: Any) -> Any:
        """Map the column indices `columns`, (rows, slots), to indices on the flat axis."""
        if self.pad_indices is None:
            row_count, row_length = self.segments.shape
            return columns + row_length * ops.arange(row_count, dtype="int32")[:, None]
        return ops.take_along_axis(self.pad_indices, columns, axis=1)
