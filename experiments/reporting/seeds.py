"""Statistics over the records that repeat one configuration with different seeds."""

import json
import math
from collections.abc import Sequence
from statistics import mean, stdev

from experiments.reporting.results import ResultRecord, get_epoch_count, group_records, list_training_summaries

INTERVAL_NOTE = "CI is the 95% bootstrap confidence interval over the scored comments."
SINGLE_SEED_NOTE = "With one seed there is no SD, and the CI omits the variance between seeds."
MULTIPLE_SEEDS_NOTE = (
    "For a mean over seeds, SD is their standard deviation, and the CI adds Student's t interval over the seeds, "
    "in quadrature, to their average bootstrap interval."
)


def group_seeds(records: Sequence[ResultRecord]) -> list[list[ResultRecord]]:
    """Return groups of `records` that differ only in their seed.

    `setup` does not reflect a changed default, so the epoch counts are compared too.
    """

    def get_configuration(record: ResultRecord) -> str:
        identity = [record[key] for key in ("dataset", "task", "split", "model", "setup")]
        return json.dumps([*identity, get_epoch_count(record)], sort_keys=True)

    return list(group_records(records, get_configuration).values())


def drop_collapsed(records: Sequence[ResultRecord]) -> list[ResultRecord]:
    """Return the `records` whose training did not collapse to one class."""
    return [record for record in records if not record.get("collapsed")]


def format_mean(values: Sequence[float], digits: int = 3) -> str:
    """Format the mean of `values` to `digits` decimals, with the sample standard deviation if there are several."""
    text = f"{mean(values):.{digits}f}"
    return f"{text} ± {stdev(values):.{digits}f}" if len(values) > 1 else text


def format_seed_count(group: Sequence[ResultRecord]) -> str:
    """Return the number of seeds in `group`, such as `3`, or `2 of 3` if one collapsed."""
    scored_count = len(drop_collapsed(group))
    return str(scored_count) if scored_count == len(group) else f"{scored_count} of {len(group)}"


def compute_interval(group: Sequence[ResultRecord], metric: str) -> tuple[float, float]:
    """Return a 95% confidence interval of the mean `metric` of `group`, over both examples and seeds.

    A joint bootstrap would need the true labels. The sampling error of a mean is at most the mean of its terms'
    sampling errors, whatever their correlation, so the records' mean distance to their recorded bootstrap limits
    approximates it. Student's t margin over the seeds is added in quadrature. A single record keeps its own interval.
    """
    scores = [record[metric] for record in group]
    lows, highs = zip(*(record[f"{metric}_interval"] for record in group), strict=True)
    if len(group) == 1:
        return lows[0], highs[0]
    # SciPy is slow to import, and `--help` does not need it.
    from scipy.stats import t

    mean_score = mean(scores)
    seed_margin = t.ppf(0.975, len(scores) - 1) * stdev(scores) / math.sqrt(len(scores))
    low = mean_score - math.hypot(mean_score - mean(lows), seed_margin)
    high = mean_score + math.hypot(mean(highs) - mean_score, seed_margin)
    return max(low, 0.0), min(high, 1.0)


def describe_collapsed_seeds(name: str, group: Sequence[ResultRecord]) -> list[str]:
    """Return a note that starts with `name` if some, but not all, seeds of `group` collapsed. Otherwise no note."""
    collapsed_count = len(group) - len(drop_collapsed(group))
    if 0 < collapsed_count < len(group):
        return [f"{name}: the score excludes {collapsed_count} of {len(group)} seeds as collapsed."]
    return []


def describe_group(name: str, group: Sequence[ResultRecord]) -> list[str]:
    """Return notes, each starting with `name`, on collapsed seeds and on mixed precisions or commits in `group`."""
    scored_records, notes = drop_collapsed(group), describe_collapsed_seeds(name, group)
    conditions = {
        "precision": {
            summary.get("precision") or "unknown"
            for record in scored_records
            for summary in list_training_summaries(record)[:1]
        },
        "commit": {_abbreviate_commit(record.get("commit")) for record in scored_records},
    }
    differences = [f"{key} ({', '.join(sorted(values))})" for key, values in conditions.items() if len(values) > 1]
    if differences:
        notes.append(f"{name}: the seeds differ in {' and '.join(differences)}, which the SD includes.")
    return notes


def _abbreviate_commit(commit: str | None) -> str:
    if not commit:
        return "unknown"
    return f"{commit[:7]} with changes" if commit.endswith("-dirty") else commit[:7]
