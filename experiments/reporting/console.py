"""Rendering results for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, JustifyMethod
from rich.table import Table
from rich.text import Text

from experiments.reporting import glossary, tables
from experiments.reporting.published import PublishedScores
from experiments.reporting.reproduction import build_reproduction_table
from experiments.reporting.results import ResultRecord, group_records
from offlang.report.report_table import ReportTable

# These let the longest model name fit in 80 columns.
_SHORT_HEADERS = {
    "published": "publ.",
    "published macro F1": "macro publ.",
    "published weighted F1": "wtd. publ.",
    "weighted F1": "wtd. F1",
}
_PUBLISHED_LEGEND = (
    "publ. is published, diff. is our primary metric minus the published one, and - marks a missing value."
)
_LEGEND = "wtd. is weighted, SD is the standard deviation over seeds, and time includes stages shared between rows."


def format_score_line(record: ResultRecord, published: PublishedScores, show_seed: bool, is_cached: bool) -> str:
    """Format the line that is printed as soon as a record is saved.

    Args:
        record: The model's result on one split.
        published: Selects the metric, and supplies any published score.
        show_seed: Whether to include the seed.
        is_cached: Whether the result came from the stage cache.

    Returns:
        A line such as `German bert, test: macro F1 0.550 (published 0.5464)`.
    """
    metric = published.get_metric(record)
    seed = f" seed {record['seed']}" if show_seed else ""
    published_score = published.get_published_score(record, metric)
    flags = {"demo": record["demo"], "cached": is_cached, "modified": tables.is_modified(record)}
    tags = [f"published {published_score}"] if published_score else []
    tags += [tag for tag, is_set in flags.items() if is_set]
    outcome = (
        "collapsed to one class" if record.get("collapsed") else f"{tables.METRIC_NAMES[metric]} {record[metric]:.3f}"
    )
    line = f"{glossary.get_data_name(record)} {record['model']}{seed}, {record['split']}: {outcome}"
    return f"{line} ({', '.join(tags)})" if tags else line


def render_comparison(records: Sequence[ResultRecord], published: PublishedScores, heading: str) -> Group:
    """Render the reproduction table, then each data set's notes and one score table per split.

    Args:
        records: The results to show.
        published: The scores to compare with. With a `reference_name`, there is no reproduction table.
        heading: The prefix of each title, such as `This run`.

    Returns:
        A Rich renderable that fits in 80 columns.
    """
    renderables: list[Table | Text] = []
    if not published.reference_name:
        summary = build_reproduction_table([(published, records)])
        renderables.append(Text(f"\n{heading}: {summary.title}", style="bold"))
        renderables += [*([_render_summary_table(summary)] if summary.rows else []), *map(Text, summary.notes)]
    has_published = any(published.get_published_score(record, published.get_metric(record)) for record in records)
    renderables.append(Text(f"\n{_PUBLISHED_LEGEND} {_LEGEND}" if has_published else f"\n{_LEGEND}"))
    for dataset_records in tables.group_by_dataset_task(records).values():
        renderables.append(Text(f"\n{heading}: {glossary.get_dataset_title(dataset_records[0])}", style="bold"))
        renderables += [Text(f"- {note}") for note in tables.build_notes(dataset_records, published)]
        for split_records in group_records(dataset_records, "split").values():
            table = tables.build_score_table(split_records, published)
            renderables += [Text(f"\n{table.title}", style="bold"), _render_score_table(table), *map(Text, table.notes)]
    return Group(*renderables)


def _render_summary_table(table: ReportTable) -> Table:
    rich_table = _create_rich_table()
    for index, header in enumerate(table.header):
        justify: JustifyMethod = "left" if index < table.text_columns else "right"
        rich_table.add_column(header.replace(" (", "\n("), justify=justify, no_wrap=header != "model", overflow="fold")
    for row in table.rows:
        rich_table.add_row(*row)
    return rich_table


def _render_score_table(table: ReportTable) -> Table:
    """Omit the `vectors` column, which does not fit in 80 columns. The data set's notes name each row's vectors."""
    rich_table = _create_rich_table()
    primary_header, *other_headers = table.header[table.text_columns :]
    rich_table.add_column(table.header[0], overflow="fold")
    for header in [primary_header, *(_SHORT_HEADERS.get(header, header) for header in other_headers)]:
        rich_table.add_column(header.replace(" ", "\n"), justify="right", no_wrap=True)
    for row in table.rows:
        rich_table.add_row(row[0], *(cell.replace(" ± ", "\n±") for cell in row[table.text_columns :]))
    return rich_table


def _create_rich_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
