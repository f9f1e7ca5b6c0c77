"""The reproduction table, which opens each paper's report, the terminal summary and the README."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean

from experiments.reporting import glossary, seeds, tables
from experiments.reporting.published import PublishedScores
from experiments.reporting.results import ResultRecord, group_records
from offlang.report.report_table import ReportTable

TITLE = "What was reproduced?"
TOLERANCE = 0.03
VERDICT_RULE = (
    f"Verdict: reproduced if our score is within {TOLERANCE} of the published one, otherwise below or above. "
    "A model with a mark or an epoch count deviates from the paper, so within that range its verdict is close."
)
_CONCISE_LEGEND = (
    f"Reproduced: within {TOLERANCE} of the published score; close: likewise, but deviates from the paper (a mark or "
    "epoch count). SD: standard deviation over seeds. CI: confidence interval (omits seed variance with one seed)."
)
_HEADER = ["language", "model", "published", "ours (mean ± SD)", "95% CI", "seeds", "verdict"]


def build_reproduction_table(
    papers: Sequence[tuple[PublishedScores, Sequence[ResultRecord]]], concise: bool = False
) -> ReportTable:
    """Compare each paper's headline models with its published scores, in one row per configuration.

    Args:
        papers: Each paper's published scores, with our records for it. Records without a published score are ignored.
        concise: Whether to limit the notes to one paragraph of definitions, for the README.

    Returns:
        The table, with notes that define all of its terms. If no record has a published score, it has only a note.
    """
    rows: list[list[str]] = []
    listed_records: list[ResultRecord] = []
    metric_notes, group_notes, epoch_notes, omitted_verdicts = [], [], [], Counter[str]()
    describe_seeds = seeds.describe_collapsed_seeds if concise else seeds.describe_group
    for published, records in papers:
        listed_groups, omitted_groups = _select_groups(records, published)
        omitted_verdicts.update(decide_verdict(group, published) for group in omitted_groups)
        for name, group in zip(tables.format_group_names(listed_groups, published), listed_groups, strict=True):
            language = glossary.get_language(group[0])
            rows.append([language, name, *_format_scores(group, published), decide_verdict(group, published)])
            group_notes += describe_seeds(f"{language} {name}", group)
        paper_records = [record for group in listed_groups for record in group]
        metric_notes += _describe_metrics(paper_records, published)
        epoch_notes += tables.describe_epochs(paper_records, published)
        listed_records += paper_records
    if not rows:
        return ReportTable(TITLE, _HEADER, [], [_explain_empty_table(papers)])

    term_notes = glossary.define_terms(glossary.collect_terms(listed_records))
    if concise:
        notes = [*metric_notes, _CONCISE_LEGEND, *tables.define_marks(listed_records), *group_notes, *term_notes]
        return ReportTable(TITLE, _HEADER, rows, [" ".join(notes)], text_columns=2)
    paragraphs = [
        [VERDICT_RULE, *_describe_omitted_verdicts(omitted_verdicts)],
        [*metric_notes, *tables.describe_intervals(listed_records), *group_notes],
        [*tables.define_marks(listed_records), *_describe_setups(listed_records), *epoch_notes],
        term_notes,
    ]
    return ReportTable(TITLE, _HEADER, rows, [" ".join(notes) for notes in paragraphs if notes], text_columns=2)


def decide_verdict(group: Sequence[ResultRecord], published: PublishedScores) -> str:
    """Return the verdict of `VERDICT_RULE` for `group`, the seeds of one configuration that `published` scores."""
    if not (scored_records := seeds.drop_collapsed(group)):
        return "collapsed"
    metric = published.get_metric(group[0])
    published_score = float(str(published.get_published_score(group[0], metric)))
    # Rounding keeps floating-point error from moving a difference of exactly TOLERANCE outside it.
    difference = round(mean(record[metric] for record in scored_records) - published_score, 9)
    if abs(difference) > TOLERANCE:
        return "above" if difference > 0 else "below"
    deviates = tables.format_marks(scored_records) or published.has_other_epochs(group[0])
    return "close" if deviates else "reproduced"


def _select_groups(
    records: Sequence[ResultRecord], published: PublishedScores
) -> tuple[list[list[ResultRecord]], list[list[ResultRecord]]]:
    """Return the groups to list, in the paper's order, and the others that have a published score."""
    groups = seeds.group_seeds(
        [record for record in records if published.get_published_score(record, published.get_metric(record))]
    )
    listed = [group for group in groups if group[0]["model"] in published.headline_models] or groups
    datasets = [dataset for dataset, _, _ in published.scores]
    models = [*published.headline_models, *(model for _, model, _ in published.scores)]

    def get_sort_key(group: Sequence[ResultRecord]) -> tuple[int, int, bool]:
        return datasets.index(group[0]["dataset"]), models.index(group[0]["model"]), tables.is_modified(group[0])

    return sorted(listed, key=get_sort_key), [group for group in groups if group not in listed]


def _format_scores(group: Sequence[ResultRecord], published: PublishedScores) -> list[str]:
    metric, scored_records = published.get_metric(group[0]), seeds.drop_collapsed(group)
    cells = ["-", "-"]
    if scored_records:
        cells = [
            seeds.format_mean([record[metric] for record in scored_records]),
            tables.format_interval(scored_records, metric),
        ]
    return [str(published.get_published_score(group[0], metric)), *cells, seeds.format_seed_count(group)]


def _describe_metrics(records: Sequence[ResultRecord], published: PublishedScores) -> list[str]:
    by_metric = group_records(
        records, lambda record: f"{tables.METRIC_NAMES[published.get_metric(record)]} on {record['split']}"
    )
    return [
        f"{', '.join(group_records(metric_records, glossary.get_language))}: {metric}."
        for metric, metric_records in by_metric.items()
    ]


def _describe_setups(records: Sequence[ResultRecord]) -> list[str]:
    """Return the set-up of each model that is marked `*` or `~`."""
    marked_records = [record for record in records if record["departures"] or tables.is_modified(record)]
    return [
        f"{language} {note}"
        for language, language_records in group_records(marked_records, glossary.get_language).items()
        for note in tables.describe_setups(language_records)
    ]


def _describe_omitted_verdicts(verdicts: Counter[str]) -> list[str]:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    return [f"Other rows with a published score, in the full results: {counts}."] if verdicts else []


def _explain_empty_table(papers: Sequence[tuple[PublishedScores, Sequence[ResultRecord]]]) -> str:
    if any(record["demo"] for _, records in papers for record in records):
        return "Nothing: a demo's scores cannot be compared with the paper's."
    models = ", ".join(model for published, _ in papers for model in published.headline_models)
    return (
        f"Nothing to compare: none of these rows has a published score. The paper's headline scores are for {models}."
    )
