"""The leaderboard's summary tables: the comparison with the best published entries, and the ablation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from common.metrics import compute_percentile_interval
from experiments.plans.leaderboard.rows import ABLATION_PAIRS
from experiments.reporting import glossary, tables
from experiments.reporting.documents import DEMO_NOTE
from experiments.reporting.published_scores import BEST_ENTRIES, LEADERBOARD_NOTES
from experiments.reporting.results import ResultRecord, group_records, list_training_summaries
from experiments.stages.leaderboard.tasks import VALIDATION
from offlang.report.report_table import ReportTable

_MISSING_NOTE = "A mean excludes the sub-tasks in which one of its two models was not run, or was run in two set-ups."
_SIGNIFICANCE_NOTE = "† marks a difference whose 95% confidence interval excludes zero."
_NO_INTERVAL_NOTE = "These differences have no confidence intervals, and a small one may be sampling variance."
_PRECISION_NOTE = "‡ marks two models that were trained in different precisions, which confounds the comparison."
_MODIFIED_NOTE = "Some of these models are modified by --set."
_COLUMN_NOTE_PREFIX = "In the column names, "


def build_overview_tables(records: Sequence[ResultRecord], narrow: bool) -> list[ReportTable]:
    """Build the leaderboard table and one ablation table per seed.

    Args:
        records: The leaderboard experiment's results.
        narrow: Whether to reduce each ablation table to its `mean` column, for the terminal.

    Returns:
        The tables that have rows.
    """
    records_by_suffix = group_records(records, lambda record: f", seed {record['seed']}")
    ablation_tables = [
        build_ablation_table(seed_records, suffix if len(records_by_suffix) > 1 else "")
        for suffix, seed_records in records_by_suffix.items()
    ]
    if narrow:
        ablation_tables = list(map(_drop_task_columns, ablation_tables))
    return [table for table in (build_leaderboard_table(records), *ablation_tables) if table.rows]


def build_leaderboard_table(records: Sequence[ResultRecord]) -> ReportTable:
    """Return a table with a row per test set and sub-task in `records`, and a column per model."""
    test_records = [record for record in records if record["split"] != VALIDATION and not record["demo"]]
    test_sets = group_records(test_records, lambda record: f"{glossary.get_data_name(record)} {record['split']}")
    row_dicts = []
    for test_set, set_records in test_sets.items():
        metric = BEST_ENTRIES.get_metric(set_records[0])
        cells = {
            "data": test_set.removesuffix(" test"),
            "published": BEST_ENTRIES.get_published_score(set_records[0], metric) or "-",
        }
        for name, record in zip(tables.format_record_names(set_records), set_records, strict=True):
            interval = tables.format_interval([record], metric)
            cells[name] = f"{record[metric]:.3f} ({interval}) {BEST_ENTRIES.get_verdict(record) or ''}".strip()
        row_dicts.append(cells)
    header = list(dict.fromkeys(name for cells in row_dicts for name in cells))
    rows = [[cells.get(name, "-") for name in header] for cells in row_dicts]
    best_cells = frozenset(
        cell
        for index in range(len(rows))
        for cell in tables.find_best_cells(rows, [(index, column) for column in range(2, len(header))])
    )
    notes = LEADERBOARD_NOTES + tables.define_marks(test_records)
    return ReportTable("Against the best published entries", header, rows, notes, len(header), best_cells)


def build_ablation_table(
    records: Sequence[ResultRecord],
    title_suffix: str = "",
    bootstrap: Callable[[ResultRecord], np.ndarray] | None = None,
) -> ReportTable:
    """Tabulate the difference in validation macro F1 between the two models of each of `ABLATION_PAIRS`.

    Args:
        records: The results of one seed. Only those of the validation split are used.
        title_suffix: Text to append to the title.
        bootstrap: Returns a record's macro F1 on paired bootstrap samples. If given, `†` marks significance.

    Returns:
        A table with a row per component, and a column for the mean and for each data set and sub-task.
    """
    tasks = tables.group_by_dataset_task([record for record in records if record["split"] == VALIDATION])
    # A model with several set-ups is ambiguous, so it is not compared.
    task_models = [
        {model: matches[0] for model, matches in group_records(task_records, "model").items() if len(matches) == 1}
        for task_records in tasks.values()
    ]
    task_scores = [
        {model: np.r_[record["macro_f1"], bootstrap(record) if bootstrap else []] for model, record in models.items()}
        for models in task_models
    ]
    rows = []
    for component, (model, baseline) in ABLATION_PAIRS.items():
        differences = [
            scores[model] - scores[baseline] if {model, baseline} <= set(scores) else None for scores in task_scores
        ]
        if available := [difference for difference in differences if difference is not None]:
            name = component
            if len(available) < len(differences):
                name += f" ({len(available)} of {len(differences)} sub-tasks)"
            if any(_differ_in_precision(models.get(model), models.get(baseline)) for models in task_models):
                name += "‡"
            cells = map(_format_difference, [np.mean(available, axis=0), *differences])
            rows.append([name, *cells, f"{model} minus {baseline}"])
    candidate_notes = {
        _MISSING_NOTE: any("-" in row for row in rows),
        _PRECISION_NOTE: any(row[0].endswith("‡") for row in rows),
        _SIGNIFICANCE_NOTE if bootstrap else _NO_INTERVAL_NOTE: True,
        _define_column_names(tasks): True,
        _MODIFIED_NOTE: any(map(tables.is_modified, records)),
        DEMO_NOTE: any(record["demo"] for record in records),
    }
    notes = [note for note, applies in candidate_notes.items() if applies]
    header = ["component", "mean", *(name.partition("-")[2] for name in tasks), "models"]
    return ReportTable(f"Ablation: difference in validation macro F1{title_suffix}", header, rows, notes)


def _drop_task_columns(table: ReportTable) -> ReportTable:
    """Keep the component and the mean. `DEMO_NOTE` is dropped too, because the command prints it separately."""
    notes = [note for note in table.notes if note != DEMO_NOTE and not note.startswith(_COLUMN_NOTE_PREFIX)]
    return replace(table, header=table.header[:2], rows=[row[:2] for row in table.rows], notes=notes)


def _format_difference(values: np.ndarray | None) -> str:
    """Format `values`, which holds the observed difference followed by any bootstrap replicates."""
    if values is None:
        return "-"
    low, high = compute_percentile_interval(values[1:]) if len(values) > 1 else (0, 0)
    return f"{values[0]:+.3f}{'†' if low > 0 or high < 0 else ''}"


def _differ_in_precision(*records: ResultRecord | None) -> bool:
    return len({list_training_summaries(record)[0].get("precision") for record in records if record} - {None}) > 1


def _define_column_names(tasks: Mapping[str, Sequence[ResultRecord]]) -> str:
    records = [task_records[0] for task_records in tasks.values()]
    languages = dict.fromkeys(
        f"{record['dataset'].partition('-')[2]} is {glossary.get_language(record)}" for record in records
    )
    task_definitions = glossary.define_terms(record["task"].upper() for record in records)
    return " ".join([f"{_COLUMN_NOTE_PREFIX}{', '.join(languages)}.", *task_definitions])
