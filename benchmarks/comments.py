"""Synthetic labelled comments, in any number."""

import csv
from pathlib import Path

import numpy as np

from benchmarks.cases import MULTILINGUAL_DATASETS, SEED
from common.cache import get_data_directory
from common.data.catalogue import DATASETS
from common.data.datasets import load_dataset


def write_comments(path: Path, row_count: int, seed: int = SEED) -> Path:
    """Write a CSV file of `row_count` comments, sampled with `seed`, to `path`, and return `path`.

    Each joins the first half of one real comment to the second half of another with the same language and label.
    """
    pools = []
    for name in MULTILINGUAL_DATASETS:
        train = load_dataset(name, get_data_directory())["train"]
        for dataset_label, output_label in zip(DATASETS[name].labels, ("NOT", "OFF"), strict=True):
            pool = [
                text.split() for text, label in zip(train.texts, train.labels, strict=True) if label == dataset_label
            ]
            pools += [(words, pool, output_label) for words in pool]
    rng = np.random.default_rng(seed)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for row_index, pool_index in enumerate(rng.integers(len(pools), size=row_count)):
            first_words, pool, label = pools[pool_index]
            second_words = pool[rng.integers(len(pool))]
            writer.writerow(
                [
                    row_index,
                    " ".join(first_words[: len(first_words) // 2] + second_words[len(second_words) // 2 :]),
                    label,
                ]
            )
    return path
