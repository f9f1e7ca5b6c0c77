"""The stages that write each data set's splits, and the pooled training data for joint fine-tuning."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from common.data.catalogue import DATASETS
from common.data.comments import Comments
from common.data.datasets import load_dataset
from common.data.splits import find_unseen_indices
from common.seeds import derive_seed
from common.text import get_deduplication_key, normalize_text
from experiments.data import load_train_and_test
from experiments.stages.leaderboard.tasks import LABELS, VALIDATION, format_split_name, get_task_labels
from experiments.stages.scoring import load_split, save_splits
from offlang.best import BlendConfig
from offlang.methods.blend import create_validation_split

# OLID replaces a link with URL, and GermEval a line break with |LBR|.
_PLACEHOLDER_TOKENS = {"URL", "|LBR|"}


def split_dataset(
    output_directory: Path,
    dataset: str,
    tasks: str,
    test_splits: list[str],
    data_dir: Path | None,
    settings: BlendConfig,
    seed: int,
) -> None:
    """Write the `train`, `validation` and test splits of each sub-task. All sub-tasks share the split indices.

    Args:
        output_directory: Receives one JSON file per split and sub-task.
        dataset: A name in the catalogue, or `demo-` and a language code for the bundled sample.
        tasks: The letters of the sub-tasks, starting with "a".
        test_splits: The data set's test split, then optionally a name for its examples that are not in train.
        data_dir: The directory of the data files, or None to download them.
        settings: Determines the size of the validation split.
        seed: The seed of the validation split.
    """
    for task in tasks:
        full_train, test = load_train_and_test(dataset, test_splits[0], data_dir, task)
        if task == "a":
            train_indices, validation_indices = create_validation_split(
                full_train.texts, full_train.labels, settings, seed
            )
        splits = {"train": full_train.take(train_indices), VALIDATION: full_train.take(validation_indices)}
        splits[test_splits[0]] = test
        splits |= dict.fromkeys(test_splits[1:], test.take(find_unseen_indices(test.texts, full_train.texts)))
        label_map = dict(zip(get_task_labels(dataset, task), LABELS[task], strict=True))
        for split, comments in splits.items():
            save_splits(output_directory, {format_split_name(split, task): _normalize_examples(comments, label_map)})


def read_auxiliary_data(
    output_directory: Path, dataset: str, data_dir: Path | None, max_examples: int, seed: int
) -> None:
    """Write a `train` split of at most `max_examples` examples of `dataset` from `data_dir`, sampled with `seed`."""
    train = load_dataset(dataset, data_dir, ["train"])["train"]
    generator = np.random.default_rng(derive_seed(seed, dataset))
    train = train.take(np.sort(generator.permutation(len(train))[:max_examples]))
    texts = [" ".join(word for word in text.split() if word not in _PLACEHOLDER_TOKENS) for text in train.texts]
    label_map = dict(zip(DATASETS[dataset].labels, LABELS["a"], strict=True))
    save_splits(output_directory, {"train": _normalize_examples(replace(train, texts=texts), label_map)})


def pool_datasets(output_directory: Path, **source_directories: Path) -> None:
    """Concatenate the training splits in `source_directories`, without duplicates of another source's eval texts."""
    eval_keys = {name: _collect_eval_keys(directory) for name, directory in source_directories.items()}
    for task in LABELS:
        split, filtered_splits = format_split_name("train", task), []
        for name, directory in source_directories.items():
            if (directory / f"{split}.json").exists():
                train = load_split(directory, split)
                excluded_keys = set().union(*(keys for source, keys in eval_keys.items() if source != name))
                train_keys = map(get_deduplication_key, train.texts)
                indices = [index for index, key in enumerate(train_keys) if key not in excluded_keys]
                filtered_splits.append(train.take(indices))
        if filtered_splits:
            save_splits(output_directory, {split: Comments.concatenate(filtered_splits)})


def _collect_eval_keys(directory: Path) -> set[str]:
    splits = (path.stem for path in directory.glob("*.json") if not path.stem.startswith("train"))
    return {get_deduplication_key(text) for split in splits for text in load_split(directory, split).texts}


def _normalize_examples(comments: Comments, label_map: dict[str, str]) -> Comments:
    return Comments(
        comments.ids, list(map(normalize_text, comments.texts)), [label_map[label] for label in comments.labels]
    )
