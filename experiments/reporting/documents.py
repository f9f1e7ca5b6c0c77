"""The report of a results directory: one HTML page, and its tables in Markdown and LaTeX."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from common.filesystem import write_text_atomically
from experiments.reporting import glossary, seeds, tables
from experiments.reporting.published import PublishedScores
from experiments.reporting.reproduction import build_reproduction_table
from experiments.reporting.results import ResultRecord, group_records
from offlang.report.html import HTML_FILE_NAME, SIGNATURE, check_report_signature, render_template
from offlang.report.report_table import ReportTable, escape_markdown

MARKDOWN_FILENAME, LATEX_FILENAME = "report.md", "report.tex"
DEMO_NOTE = (
    "The demo uses a few model-written, model-labelled comments and its own hyperparameters. "
    "Its scores show that the code runs, and do not measure model quality."
)


def check_report_directory(directory: Path) -> None:
    """Raise `InputError` if `write_report` would overwrite a file in `directory` that offlang did not write."""
    for filename in (HTML_FILE_NAME, MARKDOWN_FILENAME, LATEX_FILENAME):
        check_report_signature(directory / filename)


def write_report(
    directory: Path,
    records: Sequence[ResultRecord],
    published: PublishedScores,
    title: str,
    overview_tables: Sequence[ReportTable] = (),
) -> None:
    """Write `report.html`, `report.md` and `report.tex`.

    Args:
        directory: The output directory.
        records: The results to report.
        published: The scores to compare with. With a `reference_name`, there is no reproduction table.
        title: The report's title.
        overview_tables: Tables to show before the sections of the data sets.
    """
    records = [record for group in seeds.group_seeds(records) for record in group]
    summary = None if published.reference_name else build_reproduction_table([(published, records)])
    latex_tables = [summary, *overview_tables] if summary else list(overview_tables)
    markdown = [table.render_markdown(heading_level=2) for table in latex_tables]
    for dataset_records in tables.group_by_dataset_task(records).values():
        notes = tables.build_notes(dataset_records, published) + ([DEMO_NOTE] if dataset_records[0]["demo"] else [])
        result_tables = build_result_tables(dataset_records, published)
        markdown += [f"## {escape_markdown(glossary.get_dataset_title(dataset_records[0]))}", render_note_list(notes)]
        markdown += [table.render_markdown() for table in result_tables]
        # Users copy LaTeX tables one at a time, so each repeats the notes.
        latex_tables += [replace(table, notes=table.notes + notes) for table in result_tables]
    # The title's first word keeps the labels of two reports unique in one LaTeX document.
    latex = [table.render_latex(label_prefix=title.partition(" ")[0]) for table in latex_tables]
    write_text_atomically(
        directory / MARKDOWN_FILENAME, _join_blocks(f"<!-- {SIGNATURE} -->", f"# {escape_markdown(title)}", *markdown)
    )
    write_text_atomically(
        directory / LATEX_FILENAME, _join_blocks(f"% {SIGNATURE} It needs booktabs and graphicx.", *latex)
    )
    write_text_atomically(directory / HTML_FILE_NAME, _render_html(records, published, title, summary, overview_tables))


def render_note_list(notes: Iterable[str]) -> str:
    """Return the plain-text `notes` as a Markdown bullet list."""
    return "\n".join(f"- {escape_markdown(note)}" for note in notes)


def build_result_tables(records: Sequence[ResultRecord], published: PublishedScores) -> list[ReportTable]:
    """Return a score table per split of one data set's `records`, then a per-class table each, beside `published`."""
    splits = group_records(records, "split").values()
    return [
        build_table(split_records, published)
        for build_table in (tables.build_score_table, tables.build_per_class_table)
        for split_records in splits
    ]


def _render_html(
    records: Sequence[ResultRecord],
    published: PublishedScores,
    title: str,
    summary: ReportTable | None,
    overview_tables: Sequence[ReportTable],
) -> str:
    # Matplotlib takes most of a second to import, and `--help` does not need it.
    from experiments.reporting import curves, plots

    modules = {"tables": tables, "glossary": glossary, "plots": plots, "curves": curves}
    return render_template(
        __package__,
        "page.html",
        records=records,
        published=published,
        title=title,
        summary=summary,
        overview_tables=overview_tables,
        demo_note=DEMO_NOTE,
        group_records=group_records,
        zip=zip,
        **modules,
    )


def _join_blocks(*blocks: str) -> str:
    return "\n\n".join(blocks) + "\n"
