"""Our scores beside the published ones, as tables of plain text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from statistics import mean
from typing import Any

import numpy as np

from common import metrics
from experiments.reporting import glossary, seeds
from experiments.reporting.published import PublishedScores, ResultKey, get_dataset_task, get_result_key
from experiments.reporting.results import ResultRecord, get_epoch_count, group_records, list_training_summaries
from offlang.report.report_table import Cell, ReportTable
from offlang.report.terminal import format_duration

METRIC_NAMES = {"macro_f1": "macro F1", "weighted_f1": "weighted F1"}
_VECTORS_NOTE = "corpus vectors are trained on the training text. The paper's vectors are --vectors wiki."
_MARKS: dict[str, tuple[Callable[[ResultRecord], bool], str]] = {
    "*": (lambda record: bool(record["departures"]), "not the paper's set-up"),
    "~": (lambda record: is_modified(record), "modified by --set"),
    "!": (lambda record: _predicts_one_class(record), "predicts one class only"),
}


def build_score_table(records: Sequence[ResultRecord], published: PublishedScores) -> ReportTable:
    """Tabulate the primary metric with its confidence interval, the secondary metric and the wall time.

    Args:
        records: The results on one split.
        published: Selects the primary metric, and supplies the published scores.

    Returns:
        A table with a row per record, and a row for the mean of each group of seeds.
    """
    primary_metric = published.get_metric(records[0])
    (secondary_metric,) = METRIC_NAMES.keys() - {primary_metric}
    has_published = any(published.get_published_score(record, primary_metric) for record in records)
    has_vectors = any("vectors" in record["setup"] for record in records)
    header = ["model", *(["vectors"] if has_vectors else []), METRIC_NAMES[primary_metric], "95% CI"]
    secondary_name = METRIC_NAMES[secondary_metric]
    header += (
        ["published", "diff.", secondary_name, f"published {secondary_name}"] if has_published else [secondary_name]
    )

    def format_cells(group: Sequence[ResultRecord]) -> list[str]:
        primary_scores, secondary_scores = (
            [record[metric] for record in group] for metric in (primary_metric, secondary_metric)
        )
        cells = [seeds.format_mean(primary_scores), format_interval(group, primary_metric)]
        if published_score := published.get_published_score(group[0], primary_metric):
            cells += [published_score, f"{mean(primary_scores) - float(published_score):+.3f}"]
        elif has_published:
            cells += ["-", "-"]
        cells += [
            seeds.format_mean(secondary_scores),
            *([published.get_published_score(group[0], secondary_metric) or "-"] if has_published else []),
        ]
        if group[0].get("collapsed"):
            cells = ["-", "collapsed", *["-"] * (len(cells) - 2)]
        vectors = [PurePath(group[0]["setup"].get("vectors", "-")).name] if has_vectors else []
        return [*vectors, *cells, format_duration(mean(record["wall_seconds"] for record in group))]

    rows, summary_indices = _build_rows(records, published, format_cells)
    groups = seeds.group_seeds(records)
    group_notes = map(seeds.describe_group, format_group_names(groups, published), groups)
    return ReportTable(
        format_split_title(records),
        [*header, "time"],
        rows,
        [*_describe_verdicts(records, published), *(note for notes in group_notes for note in notes)],
        text_columns=2 if has_vectors else 1,
        best_cells=_find_best_by_column(rows, summary_indices, map(header.index, METRIC_NAMES.values())),
    )


def build_per_class_table(records: Sequence[ResultRecord], published: PublishedScores) -> ReportTable:
    """Tabulate precision, recall and F1 per class, in the layout of the WLV-RIT paper.

    Args:
        records: The results on one split.
        published: Supplies the published per-class scores.

    Returns:
        A table with the rows of `build_score_table`, and any published row after ours.
    """
    labels = records[0]["labels"]
    header = ["model", *(cell for label in (*labels, "weighted") for cell in (f"{label} P", "R", "F1")), "macro F1"]

    def format_cells(group: Sequence[ResultRecord]) -> list[str]:
        columns = zip(*map(_compute_class_scores, group), strict=True)
        return ["-" if group[0].get("collapsed") else seeds.format_mean(values, digits=2) for values in columns]

    rows, summary_indices = _build_rows(records, published, format_cells, published.per_class_scores)
    f1_columns = [index for index, name in enumerate(header) if name.endswith("F1")]
    return ReportTable(
        f"{format_split_title(records)}, by class",
        header,
        rows,
        [" ".join(["P is precision and R recall.", *glossary.define_terms(labels)])],
        best_cells=_find_best_by_column(rows, summary_indices, f1_columns),
    )


def format_split_title(records: Sequence[ResultRecord]) -> str:
    """Return the data set, split and example count that `records` share."""
    return f"{glossary.get_dataset_title(records[0])}, {records[0]['split']} ({records[0]['n']:,} rows)"


def format_interval(group: Sequence[ResultRecord], metric: str) -> str:
    """Return the 95% confidence interval of `metric` over the seeds in `group`, such as `0.520-0.590`."""
    return "{:.3f}-{:.3f}".format(*seeds.compute_interval(group, metric))


def find_best_cells(rows: Sequence[Sequence[str]], candidates: Iterable[Cell]) -> frozenset[Cell]:
    """Return the `candidates` whose cell in `rows` starts with the highest score, or none if only one has a score."""
    texts = {(row_index, column): rows[row_index][column].split()[0] for row_index, column in candidates}
    values = {cell: float(text) for cell, text in texts.items() if text != "-"}
    return frozenset(cell for cell, value in values.items() if len(values) > 1 and value == max(values.values()))


def format_record_names(records: Sequence[ResultRecord]) -> list[str]:
    """Return the model and marks of each of `records`, with its checkpoint, seed or set-up if needed to be unique."""
    has_several_seeds = len({record["seed"] for record in records}) > 1
    suffixes = [f" seed {record['seed']}" if has_several_seeds else "" for record in records]
    return _build_names([[record] for record in records], suffixes)


def format_group_names(groups: Sequence[Sequence[ResultRecord]], published: PublishedScores) -> list[str]:
    """Return a unique name for each of `groups` of seeds, with the epoch count if it differs from `published`."""
    first_records = [group[0] for group in groups]
    suffixes = [
        f" ({_format_epochs(record)})" if published.has_other_epochs(record) else "" for record in first_records
    ]
    return _build_names(groups, suffixes)


def format_marks(records: Sequence[ResultRecord]) -> str:
    """Return the marks that apply to any of `records`."""
    return "".join(mark for mark, (applies_to, _) in _MARKS.items() if any(map(applies_to, records)))


def define_marks(records: Sequence[ResultRecord]) -> list[str]:
    """Return the definitions of the marks that a table of `records` shows."""
    marks = format_marks(records)
    definitions = ["; ".join(f"{mark}: {_MARKS[mark][1]}" for mark in marks) + "."] if marks else []
    if any(record.get("collapsed") for record in records):
        definitions.append(
            "collapsed: the model or one of its members predicted one class on its validation split in every attempt."
        )
    return definitions


def describe_intervals(records: Sequence[ResultRecord]) -> list[str]:
    """Return the definitions of CI and SD that apply to the seed counts in `records`."""
    seed_counts = {len(seeds.drop_collapsed(group)) for group in seeds.group_seeds(records)}
    sentences = [seeds.INTERVAL_NOTE]
    if 1 in seed_counts:
        sentences.append(seeds.SINGLE_SEED_NOTE)
    if max(seed_counts) > 1:
        sentences.append(seeds.MULTIPLE_SEEDS_NOTE)
    return sentences


def describe_epochs(records: Sequence[ResultRecord], published: PublishedScores) -> list[str]:
    """Return a sentence for each epoch count in `records` that differs from `published`, with its models."""
    names_by_sentence: dict[str, list[str]] = {}
    for dataset_records in group_by_dataset_task(records).values():
        split_records = group_records(dataset_records, "split")[dataset_records[0]["split"]]
        for name, record in zip(format_record_names(split_records), split_records, strict=True):
            if published.has_other_epochs(record):
                paper_epochs = published.epochs[record["model"]]
                sentence = f"{_format_epochs(record)}, where the paper and the default use {paper_epochs}."
                names_by_sentence.setdefault(sentence, []).append(f"{glossary.get_language(record)} {name}")
    return [f"{', '.join(record_names)}: {sentence}" for sentence, record_names in names_by_sentence.items()]


def describe_setups(records: Sequence[ResultRecord]) -> list[str]:
    """Return a sentence for each set-up in `records`, with its models and its departures from the paper."""
    models: dict[str, dict[str, None]] = {}
    for record in records:
        setup = describe_setup(record["setup"])
        if record["departures"]:
            setup += f" (* {'; '.join(record['departures'])})"
        models.setdefault(setup, {})[record["model"] + format_marks([record]).replace("!", "")] = None
    return [f"{', '.join(setup_models)}: {setup}." for setup, setup_models in models.items()]


def describe_setup(setup: Mapping[str, Any]) -> str:
    """Return a record's `setup` as text, including any `--set` overrides."""
    if "lemmatise" in setup:
        description = "word counts, " + ("lemmatised" if setup["lemmatise"] else "not lemmatised")
    else:
        description = ", ".join(f"{name} {value}" for name, value in setup.items() if name != "set")
    overrides = " ".join(f"{name}={value}" for name, value in setup.get("set", {}).items())
    return f"{description}, modified by {overrides}" if overrides else description


def build_notes(records: Sequence[ResultRecord], published: PublishedScores) -> list[str]:
    """Build the notes that precede one data set's tables.

    Args:
        records: The results of one data set and sub-task.
        published: Supplies the primary metric, the paper's epoch counts and a note on the data set.

    Returns:
        Definitions of terms and marks, the set-ups, any caveats, and the majority-class baseline.
    """
    sentences = [
        *glossary.define_terms(glossary.collect_terms(records)),
        *define_marks(records),
        *describe_setups(records),
    ]
    if any("vectors" in record["setup"] for record in records):
        sentences.append(_VECTORS_NOTE)
    sentences += [*describe_epochs(records, published), " ".join(describe_intervals(records))]
    split_records = group_records(records, "split")[records[0]["split"]]
    if retried_names := [
        name
        for name, record in zip(format_record_names(split_records), split_records, strict=True)
        if _was_retried(record)
    ]:
        sentences.append(
            f"Retrained with another seed after an attempt collapsed or diverged: {', '.join(retried_names)}."
        )
    empty_counts = {record["split"]: record["empty_texts"] for record in records if record["empty_texts"]}
    if empty_counts:
        counts = ", ".join(f"{count} in {split}" for split, count in empty_counts.items())
        sentences.append(f"Texts that are empty after preprocessing, and are still scored: {counts}.")
    metric = published.get_metric(records[0])
    confusions = {record["split"]: np.array(record["confusion"]) for record in records}
    baselines = ", ".join(
        f"{metrics.METRICS[metric](metrics.compute_majority_confusion(confusion)):.3f} on {split}"
        for split, confusion in confusions.items()
    )
    sentences.append(f"Predicting the majority class gives {METRIC_NAMES[metric]} {baselines}.")
    return list(filter(None, [*sentences, published.notes.get(get_dataset_task(records[0]))]))


def is_modified(record: ResultRecord) -> bool:
    """Return whether `--set` changed a setting of `record`."""
    return "set" in record["setup"]


def group_by_dataset_task(records: Sequence[ResultRecord]) -> dict[str, list[ResultRecord]]:
    """Return `records` grouped by `get_dataset_task`."""
    return group_records(records, get_dataset_task)


def _describe_verdicts(records: Sequence[ResultRecord], published: PublishedScores) -> list[str]:
    sentences = [
        f"{name}: {verdict}"
        for name, record in zip(format_record_names(records), records, strict=True)
        if (verdict := published.get_verdict(record))
    ]
    if not (published.reference_name and sentences):
        return []
    return [f"Against {published.reference_name}, {'; '.join(sentences)}. A score inside our CI is a tie."]


def _build_rows(
    records: Sequence[ResultRecord],
    published: PublishedScores,
    format_cells: Callable[[Sequence[ResultRecord]], list[str]],
    published_cells: Mapping[ResultKey, list[str]] | None = None,
) -> tuple[list[list[str]], list[int]]:
    """Return a table row per record, with the mean and any `published_cells` after each group of seeds.

    Also returns the index of the row that summarises each group, so that a single seed never competes with a mean.
    """
    groups = seeds.group_seeds(records)
    record_names = iter(format_record_names([record for group in groups for record in group]))
    rows: list[list[str]] = []
    summary_indices = []
    for group_name, group in zip(format_group_names(groups, published), groups, strict=True):
        scored_indices = [len(rows) + offset for offset, record in enumerate(group) if not record.get("collapsed")]
        rows += [[next(record_names), *format_cells([record])] for record in group]
        if len(scored_indices) > 1:
            scored_indices.append(len(rows))
            mean_name = f"{group_name} mean ± SD, {seeds.format_seed_count(group)} seeds"
            rows.append([mean_name, *format_cells(seeds.drop_collapsed(group))])
        summary_indices += scored_indices[-1:]
        if published_cells and get_result_key(group[0]) in published_cells:
            rows.append(["(published)", *published_cells[get_result_key(group[0])]])
    return rows, summary_indices


def _find_best_by_column(
    rows: Sequence[Sequence[str]], row_indices: Sequence[int], columns: Iterable[int]
) -> frozenset[Cell]:
    return frozenset(
        cell for column in columns for cell in find_best_cells(rows, [(index, column) for index in row_indices])
    )


def _compute_class_scores(record: ResultRecord) -> list[float]:
    confusion = np.array(record["confusion"])
    class_scores = np.transpose(
        [
            compute(confusion)
            for compute in (metrics.compute_precision, metrics.compute_recall, metrics.compute_class_f1)
        ]
    )
    weighted = np.average(class_scores, axis=0, weights=confusion.sum(1))
    return [*class_scores.ravel().tolist(), *weighted.tolist(), record["macro_f1"]]


def _build_names(groups: Sequence[Sequence[ResultRecord]], suffixes: Sequence[str]) -> list[str]:
    """Name each group by its model, marks and suffix, and disambiguate equal names within a data set."""
    first_records, short_names = [group[0] for group in groups], []
    for record, group, suffix in zip(first_records, groups, suffixes, strict=True):
        name = record["model"] + format_marks(seeds.drop_collapsed(group) or group)
        same_model = [other for other in first_records if get_result_key(other) == get_result_key(record)]
        if len({other["setup"].get("checkpoint") for other in same_model}) > 1:
            name += f" ({PurePath(record['setup']['checkpoint']).name})"
        short_names.append((get_dataset_task(record), name + suffix))
    return [
        f"{name} ({describe_setup(record['setup'])})" if short_names.count((dataset, name)) > 1 else name
        for (dataset, name), record in zip(short_names, first_records, strict=True)
    ]


def _format_epochs(record: ResultRecord) -> str:
    epoch_count = get_epoch_count(record)
    return "1 epoch" if epoch_count == 1 else f"{epoch_count} epochs"


def _was_retried(record: ResultRecord) -> bool:
    return any(len(summary.get("seeds", ())) > 1 for summary in list_training_summaries(record))


def _predicts_one_class(record: ResultRecord) -> bool:
    return sum(map(any, zip(*record["confusion"], strict=True))) == 1
