"""Significance tests of each paper's claims, and ROC AUC, computed from the recorded predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from brums.catalogue import NETWORKS
from common import metrics
from common.data.datasets import load_dataset
from common.seeds import derive_seed
from experiments.reporting import glossary, tables
from experiments.reporting.results import ResultRecord, group_records, read_predictions
from offlang.report.report_table import ReportTable
from wlvrit.variants import VARIANTS

# The official split that contains the examples of each evaluation split.
_SOURCE_SPLITS = {"holdout": "train", "validation": "train", "test": "test", "dev": "dev", "dev-unseen": "dev"}


class Claim(NamedTuple):
    """The hypothesis that the first model of each of `pairs` scores higher than the second, on average."""

    text: str
    pairs: list[tuple[str, str]]


def iter_brums_claims(records_by_model: dict[str, ResultRecord]) -> Iterator[Claim]:
    """Yield the BRUMS claims. `records_by_model` selects the network with the highest validation macro F1."""
    yield Claim("BERT outperforms the mean of the networks", [("bert", network) for network in NETWORKS])
    if networks := [name for name in NETWORKS if name in records_by_model]:
        best = max(networks, key=lambda name: records_by_model[name]["training"]["validation_macro_f1"])
        yield Claim(f"BERT outperforms {best}, the best network in validation", [("bert", best)])


def iter_wlvrit_claims(records_by_model: dict[str, ResultRecord]) -> Iterator[Claim]:
    """Yield the WLV-RIT claims. `records_by_model` selects the transformer with the highest weighted F1."""

    def list_pairs(**changes: Any) -> list[tuple[str, str]]:
        baselines = {name: replace(variant, **changes).name for name, variant in VARIANTS.items()}
        return [(name, baseline) for name, baseline in baselines.items() if name != baseline]

    yield Claim("Transfer learning improves F1", list_pairs(transfer=False))
    yield Claim("Self-ensembling improves F1", list_pairs(voting=None))
    yield Claim("Masked language modelling improves F1", list_pairs(language_modelling=False))
    yield Claim("ASE outperforms MSE", [pair for pair in list_pairs(voting="mse") if VARIANTS[pair[0]].voting])
    yield Claim("XLM-R outperforms mBERT", list_pairs(encoder="mbert"))
    if transformers := [name for name in VARIANTS if name in records_by_model]:
        best = max(transformers, key=lambda name: records_by_model[name]["weighted_f1"])
        yield Claim(f"{best}, the best transformer on dev, outperforms random-forest", [(best, "random-forest")])


def build_claims_table(
    claims: Sequence[Claim], records: Sequence[ResultRecord], metric: str, directory: Path, data_dir: Path | None
) -> ReportTable:
    """Test each claim with a paired bootstrap.

    Args:
        claims: The claims. A pair is skipped unless both of its models are in `records`.
        records: One data set's records, one per model and split.
        metric: A key of `common.metrics.METRICS`.
        directory: The results directory that contains the predictions.
        data_dir: The directory with the true labels, or None to download them.

    Returns:
        A table with a row per claim and a column per split.
    """
    split_data = {
        split: _load_labels_and_predictions(split_records, directory, data_dir)
        for split, split_records in group_records(records, "split").items()
    }
    recorded_models, rows = {record["model"] for record in records}, []
    for claim in claims:
        pairs = [pair for pair in claim.pairs if set(pair) <= recorded_models]
        cells = [_format_test_result(pairs, *data, metric) if pairs else "not recorded" for data in split_data.values()]
        rows.append([claim.text, str(len(pairs)), *cells])
    title = f"{glossary.get_language(records[0])}, difference in {tables.METRIC_NAMES[metric]}"
    return ReportTable(title, ["claim", "pairs", *split_data], rows, text_columns=2 + len(split_data))


def bootstrap_macro_f1(
    directory: Path, data_dir: Path | None, record: ResultRecord, sample_count: int = 10_000
) -> np.ndarray:
    """Compute macro F1 on bootstrap samples that all models and sub-tasks of a data set share, so they are paired.

    Args:
        directory: The results directory that contains the predictions.
        data_dir: The directory with the true labels, or None to download them.
        record: The model and split to score.
        sample_count: The number of bootstrap samples.

    Returns:
        An array of shape (sample_count,).
    """
    true_ids, predictions = _load_labels_and_predictions([record], directory, data_dir)
    class_count = len(record["labels"])
    one_hot_cells = np.eye(class_count**2)[true_ids * class_count + predictions[record["model"]]]
    confusions = _draw_example_counts(record["dataset"], len(true_ids), sample_count) @ one_hot_cells
    return metrics.compute_macro_f1(confusions.reshape(sample_count, class_count, class_count))


def build_roc_auc_table(records: Sequence[ResultRecord], directory: Path, data_dir: Path | None) -> ReportTable:
    """Compute each model's ROC AUC and, given a holdout split, its test macro F1 at the threshold tuned there.

    Args:
        records: One binary task's records, with the models in the same order in each split.
        directory: The results directory that contains the predictions.
        data_dir: The directory with the true labels, or None to download them.

    Returns:
        A table with a row per model.
    """
    splits = group_records(records, "split")
    true_ids = {split: _load_labels_and_predictions(splits[split], directory, data_dir)[0] for split in splits}
    scores = {split: [_read_positive_scores(record, directory) for record in splits[split]] for split in splits}
    columns = {
        split: [roc_auc_score(true_ids[split], model_scores) for model_scores in scores[split]] for split in splits
    }
    if "holdout" in splits:
        is_positive = true_ids["holdout"] == 1
        thresholds = [metrics.find_f1_threshold(is_positive, model_scores)[0] for model_scores in scores["holdout"]]
        columns["test macro F1, tuned threshold"] = [
            f1_score(true_ids["test"], model_scores >= threshold, average="macro")
            for model_scores, threshold in zip(scores["test"], thresholds, strict=True)
        ]
    names = tables.format_record_names(next(iter(splits.values())))
    rows = [
        [name, *(f"{value:.3f}" for value in values)] for name, *values in zip(names, *columns.values(), strict=True)
    ]
    title = f"{glossary.get_language(records[0])}, ROC AUC"
    return ReportTable(title, ["model", *columns], rows, tables.define_marks(records))


@lru_cache(maxsize=1)
def _draw_example_counts(dataset: str, example_count: int, sample_count: int) -> np.ndarray:
    """Return how often each bootstrap sample contains each example, with shape (sample_count, example_count)."""
    seed = derive_seed(0, dataset)
    return metrics.draw_bootstrap_counts(np.ones(example_count, int), sample_count, seed).astype(float)


def _read_positive_scores(record: ResultRecord, directory: Path) -> np.ndarray:
    return np.array(list(read_predictions(directory, record, f"score_{record['labels'][1]}").values()), float)


def _format_test_result(
    pairs: list[tuple[str, str]], true_ids: np.ndarray, predictions: dict[str, np.ndarray], metric: str
) -> str:
    first, second = (np.array([predictions[model] for model in models]) for models in zip(*pairs, strict=True))
    difference, low, high = metrics.bootstrap_paired_difference(true_ids, first, second, metrics.METRICS[metric])
    outcome = "supported" if low > 0 else "contradicted" if high < 0 else "not significant"
    return f"{outcome}: {difference:+.3f} ({low:+.3f} to {high:+.3f})"


def _load_labels_and_predictions(
    records: Sequence[ResultRecord], directory: Path, data_dir: Path | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the true class indices of the one split in `records`, and the predicted class indices by model."""
    split, labels = records[0]["split"], records[0]["labels"]
    examples = load_dataset(records[0]["dataset"], data_dir, task=records[0]["task"])[_SOURCE_SPLITS[split]]
    predictions = {record["model"]: read_predictions(directory, record) for record in records}
    example_ids = list(predictions[records[0]["model"]])

    def encode_labels(labels_by_id: dict[str, str]) -> np.ndarray:
        return np.array([labels.index(labels_by_id[example_id]) for example_id in example_ids])

    true_ids = encode_labels(dict(zip(examples.ids, examples.labels, strict=True)))
    return true_ids, {model: encode_labels(labels_by_id) for model, labels_by_id in predictions.items()}
