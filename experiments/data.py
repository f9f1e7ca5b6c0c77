"""The stages that write each paper's splits, from the real data or from the bundled sample."""

from dataclasses import replace
from pathlib import Path

from common.data.comments import Comments
from common.data.datasets import load_dataset
from common.data.splits import find_unseen_indices, split_stratified
from common.data.tables import TableFormat, read_table
from common.seeds import derive_seed
from experiments.stages.scoring import save_splits

SAMPLE_DIRECTORY = Path(__file__).parent / "sample"
SAMPLE_TEST_FRACTION = 0.25


def split_hasoc(
    output_directory: Path, dataset: str, data_dir: Path | None, holdout_fraction: float, seed: int
) -> None:
    """Write the `train`, `holdout` and `test` splits of a HASOC 2019 data set.

    Args:
        output_directory: Receives one JSON file per split.
        dataset: A name in the catalogue, or `demo-` and a language code for the bundled sample.
        data_dir: The directory of the data files, or None to download them.
        holdout_fraction: The fraction of the official training set that becomes `holdout`.
        seed: The run's seed, which determines the stratified split.
    """
    train, test = load_train_and_test(dataset, "test", data_dir)
    train_indices, holdout_indices = split_stratified(train.labels, holdout_fraction, derive_seed(seed, "holdout"))
    save_splits(
        output_directory, {"train": train.take(train_indices), "holdout": train.take(holdout_indices), "test": test}
    )


def split_malayalam(output_directory: Path, dataset: str, data_dir: Path | None) -> None:
    """Write the `train`, `dev` and `dev-unseen` splits of `dataset`. The arguments are those of `split_hasoc`."""
    train, dev = load_train_and_test(dataset, "dev", data_dir)
    save_splits(
        output_directory,
        {"train": train, "dev": dev, "dev-unseen": dev.take(find_unseen_indices(dev.texts, train.texts))},
    )


def read_unlabelled(output_directory: Path, dataset: str, data_dir: Path | None) -> None:
    """Write the unlabelled `test` split of `dataset`, for a submission. A demo uses its dev split instead."""
    if dataset.startswith("demo-"):
        test = load_train_and_test(dataset, "test", data_dir)[1]
    else:
        test = load_dataset(dataset, data_dir, ["test"])["test"]
    save_splits(output_directory, {"test": replace(test, labels=[""] * len(test))})


def read_english(output_directory: Path, dataset: str, data_dir: Path | None) -> None:
    """Write the `train` split of `dataset`, the English source data for transfer learning, with OLID's labels."""
    if dataset.startswith("demo-"):
        sample = load_sample("en")
        train = replace(sample, labels=[{"NOT": "NOT", "HOF": "OFF"}[label] for label in sample.labels])
    else:
        train = load_dataset(dataset, data_dir, ["train"])["train"]
    save_splits(output_directory, {"train": train})


def load_sample(language: str) -> Comments:
    """Return the demo's comments in `language` (en, de, hi or ml), which are model-written and model-labelled."""
    path = SAMPLE_DIRECTORY / f"{language}.tsv"
    table = read_table(path.read_bytes(), str(path), TableFormat())
    return Comments(list(table["id"]), list(table["text"]), list(table["label"]))


def load_train_and_test(
    dataset: str, test_split: str, data_dir: Path | None, task: str = "a"
) -> tuple[Comments, Comments]:
    """Return the training split and an evaluation split.

    Args:
        dataset: A name in the catalogue, or `demo-` and a language code for a fixed split of the bundled sample.
        test_split: The name of the evaluation split.
        data_dir: The directory of the data files, or None to download them.
        task: The sub-task whose labels are loaded.
    """
    if dataset.startswith("demo-"):
        sample = load_sample(dataset.removeprefix("demo-"))
        train_indices, test_indices = split_stratified(sample.labels, SAMPLE_TEST_FRACTION, seed=0)
        return sample.take(train_indices), sample.take(test_indices)
    splits = load_dataset(dataset, data_dir, task=task)
    return splits["train"], splits[test_split]
