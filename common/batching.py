"""Splitting arrays and iterables into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


def split_into_batches(array: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Split `array` into consecutive batches of `batch_size` elements. The last batch may be smaller."""
    return np.split(array, range(batch_size, len(array), batch_size))


def iter_bounded_batches(
    items: Iterable[Item], max_items: int, max_total_size: int, get_size: Callable[[Any], int] = len
) -> Iterator[list[Item]]:
    """Yield consecutive batches of `items`, bounded by item count and by total size.

    Args:
        items: The items, which are consumed lazily.
        max_items: The maximum number of items in a batch.
        max_total_size: A batch ends with the item that brings its total size to this value or above.
        get_size: Returns the size of one item.
    """
    batch: list[Item] = []
    total_size = 0
    for item in items:
        batch.append(item)
        total_size += get_size(item)
        if len(batch) == max_items or total_size >= max_total_size:
            yield batch
            batch, total_size = [], 0
    if batch:
        yield batch
