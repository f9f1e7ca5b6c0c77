"""The container for published scores, and the keys that match them to our records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from experiments.reporting.results import ResultRecord, get_epoch_count

ResultKey = tuple[str, str, str]  # (data set and sub-task, model, split)


@dataclass(frozen=True)
class PublishedScores:
    """Published scores, stored as strings to keep their printed precision.

    Attributes:
        metric: The primary metric, by which the paper ranks models.
        scores: The published value of each metric.
        notes: A note per data set and sub-task.
        per_class_scores: Precision, recall and F1 of each class and of their weighted mean, then macro F1.
        metric_overrides: The primary metric of each data set and sub-task that does not use `metric`.
        reference_name: If set, the scores are a baseline to outperform, not to reproduce, and this names it.
        headline_models: The models that the reproduction table lists.
        epochs: The paper's number of fine-tuning epochs, by model.
    """

    metric: str
    scores: Mapping[ResultKey, Mapping[str, str]]
    notes: Mapping[str, str] = field(default_factory=dict)
    per_class_scores: Mapping[ResultKey, list[str]] = field(default_factory=dict)
    metric_overrides: Mapping[str, str] = field(default_factory=dict)
    reference_name: str | None = None
    headline_models: tuple[str, ...] = ()
    epochs: Mapping[str, int] = field(default_factory=dict)

    def get_metric(self, record: ResultRecord) -> str:
        """Return the primary metric for the data set and sub-task of `record`."""
        return self.metric_overrides.get(get_dataset_task(record), self.metric)

    def get_published_score(self, record: ResultRecord, metric: str) -> str | None:
        """Return the published value of `metric` for `record`, as printed, or None if there is none."""
        return self.scores.get(get_result_key(record), {}).get(metric)

    def has_other_epochs(self, record: ResultRecord) -> bool:
        """Return whether the epoch count of `record` differs from the paper's. Always False for a demo."""
        paper_epochs, record_epochs = self.epochs.get(record["model"]), get_epoch_count(record)
        return not record["demo"] and None not in (paper_epochs, record_epochs) and record_epochs != paper_epochs

    def get_verdict(self, record: ResultRecord) -> str | None:
        """Compare `record` with its published score.

        Returns:
            `tie` if the published score is inside the record's confidence interval, otherwise `ahead` or `behind`.
            None without a published score.
        """
        metric = self.get_metric(record)
        if not (published_score := self.get_published_score(record, metric)):
            return None
        low, high = record[f"{metric}_interval"]
        return "ahead" if float(published_score) < low else "behind" if float(published_score) > high else "tie"


def get_dataset_task(record: ResultRecord) -> str:
    """Return the data set of `record`, with the sub-task unless that is A, such as `hasoc2019-de B`."""
    return record["dataset"] if record["task"] == "a" else f"{record['dataset']} {record['task'].upper()}"


def get_result_key(record: ResultRecord) -> ResultKey:
    """Return the key under which the published scores for `record` are stored."""
    return get_dataset_task(record), record["model"], record["split"]
