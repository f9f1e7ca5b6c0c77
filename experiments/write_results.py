"""Write `docs/results.md` and the README's tables from the recorded runs. Run it in the repository root."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from common import cache
from common.filesystem import write_text_atomically
from common.seeds import DEFAULT_SEED
from experiments import brums_2019, leaderboard, wlvrit_2020
from experiments.pipeline.command import RECORDED_DIRECTORY
from experiments.pipeline.experiment import Experiment
from experiments.reporting import claims, documents, glossary, overview, tables
from experiments.reporting.reproduction import build_reproduction_table
from experiments.reporting.results import ResultRecord, group_records, read_rows
from wlvrit.settings import CHECKPOINTS

CLAIMS = {brums_2019.EXPERIMENT.name: claims.iter_brums_claims, wlvrit_2020.EXPERIMENT.name: claims.iter_wlvrit_claims}
PAPERS = (brums_2019.EXPERIMENT, wlvrit_2020.EXPERIMENT)

INTRODUCTION = """# Results

The recorded scores, followed by [significance tests](#significance-tests), [ROC AUC](#roc-auc) and the
[ablation](#ablation). `python -m experiments.write_results` generates this page from `experiments/results/`.

For per-class scores, confusion matrices, learning curves and the leaderboard's validation scores, run an experiment
with `--recorded` and open its HTML report. To repeat a run, check out the commit in its `results.json` record, since
defaults can change.

In the score tables, `diff.` is our primary metric minus the published one. `time` includes stages that models share,
and was measured on machines of different speeds."""

LEADERBOARD_INTRODUCTION = """## Leaderboard

[The leaderboard](leaderboard.md) describes the methods `ngram` and `best`, and the model selection."""

SIGNIFICANCE_INTRODUCTION = """## Significance tests

Each claim of the papers is tested on pairs of models that differ in one factor. A cell gives the mean difference over
the pairs, with its 95% confidence interval from a paired bootstrap of 10,000 resamples. The claim is supported if the
interval is above zero, contradicted if it is below zero, and otherwise not significant.

- Selecting the best transformer on dev biases that comparison in its favour.
- BERT predicts the argmax, while the networks use a threshold tuned on out-of-fold predictions, which helps them when
  the positive class is rare.
- These tests and ROC AUC use only the default seed, so the intervals omit the variance between seeds. They exclude
  modified and collapsed runs, and XLM-R large, which has no counterpart."""

ROC_AUC_INTRODUCTION = """## ROC AUC

The area under the ROC curve does not depend on the decision threshold, so it separates poor ranking from a poorly
chosen threshold. Chance level is 0.5. The last BRUMS column tunes the threshold for macro F1 on holdout: it is a
diagnostic, not part of the paper's method."""

ABLATION_INTRODUCTION = """## Ablation

Each cell is the macro F1 of a model with one component of [`best`](leaderboard.md), minus that of the same model
without it, on the validation split (one seventh of the training set). Confidence intervals come from a paired bootstrap
of 10,000 resamples, which the models and sub-tasks of a language share."""


def render_headline_table(concise: bool = True) -> str:
    """Return the reproduction table of both papers as Markdown. With `concise`, its notes are only definitions."""
    papers = [(experiment.published, read_rows(RECORDED_DIRECTORY / experiment.name)) for experiment in PAPERS]
    return build_reproduction_table(papers, concise).render_markdown(heading_level=2)


def render_leaderboard_table() -> str:
    """Return the README's leaderboard table as Markdown, without its title and notes."""
    table = overview.build_leaderboard_table(_read_comparable_records(leaderboard.EXPERIMENT))
    return replace(table, title="", notes=[]).render_markdown()


def render_score_sections() -> str:
    """Return the start of the results page as Markdown: every section that does not need the true labels."""
    leaderboard_table = overview.build_leaderboard_table(_read_comparable_records(leaderboard.EXPERIMENT))
    blocks = [INTRODUCTION, render_headline_table(concise=False), *map(_render_paper_section, PAPERS)]
    return "\n\n".join([*blocks, LEADERBOARD_INTRODUCTION, leaderboard_table.render_markdown()])


def render_results_page(data_dir: Path | None) -> str:
    """Render `docs/results.md`.

    Args:
        data_dir: The directory with the true labels, which the repository does not contain, or None to download them.

    Returns:
        The page as Markdown.
    """
    significance_blocks, roc_auc_blocks = [SIGNIFICANCE_INTRODUCTION], [ROC_AUC_INTRODUCTION]
    for experiment in PAPERS:
        directory, metric = RECORDED_DIRECTORY / experiment.name, experiment.published.metric
        for records in tables.group_by_dataset_task(_read_comparable_records(experiment)).values():
            records_by_model = {record["model"]: record for record in records if record["split"] == records[0]["split"]}
            paper_claims = list(CLAIMS[experiment.name](records_by_model))
            claims_table = claims.build_claims_table(paper_claims, records, metric, directory, data_dir)
            significance_blocks.append(claims_table.render_markdown())
            roc_auc_blocks.append(claims.build_roc_auc_table(records, directory, data_dir).render_markdown())
    bootstrap = partial(claims.bootstrap_macro_f1, RECORDED_DIRECTORY / leaderboard.EXPERIMENT.name, data_dir)
    ablation_table = overview.build_ablation_table(
        _read_comparable_records(leaderboard.EXPERIMENT), bootstrap=bootstrap
    )
    ablation_blocks = [ABLATION_INTRODUCTION, replace(ablation_table, title="").render_markdown()]
    return "\n\n".join([render_score_sections(), *significance_blocks, *roc_auc_blocks, *ablation_blocks]) + "\n"


def _render_paper_section(experiment: Experiment) -> str:
    """Render one score table per data set and split. Notes that all data sets share appear once, first."""
    datasets = list(tables.group_by_dataset_task(read_rows(RECORDED_DIRECTORY / experiment.name)).values())
    note_lists = [tables.build_notes(records, experiment.published) for records in datasets]
    shared_notes = [note for note in note_lists[0] if all(note in notes for notes in note_lists)]
    blocks = [f"## {experiment.title}", documents.render_note_list(shared_notes)]
    for records, notes in zip(datasets, note_lists, strict=True):
        blocks.append(f"### {glossary.get_data_name(records[0])}")
        blocks.append(documents.render_note_list(note for note in notes if note not in shared_notes))
        blocks += [
            tables.build_score_table(split_records, experiment.published).render_markdown(heading_level=4)
            for split_records in group_records(records, "split").values()
        ]
    return "\n\n".join(filter(None, blocks))


def _read_comparable_records(experiment: Experiment) -> list[ResultRecord]:
    return list(filter(_is_comparable, read_rows(RECORDED_DIRECTORY / experiment.name)))


def _is_comparable(record: ResultRecord) -> bool:
    """Return whether `record` can be paired with others. XLM-R large has no counterpart in the other variants."""
    is_large = record["setup"].get("checkpoint") == CHECKPOINTS["xlmr"]["paper"]
    return record["seed"] == DEFAULT_SEED and not (is_large or record.get("collapsed") or tables.is_modified(record))


def update_readme(readme: str) -> str:
    """Return `readme` with the current table between each `<!-- begin NAME -->` and `<!-- end NAME -->` comment."""
    for name, table in {"reproduction": render_headline_table(), "standings": render_leaderboard_table()}.items():
        before, begin, rest = readme.partition(f"<!-- begin {name} -->")
        _, end, after = rest.partition(f"<!-- end {name} -->")
        if not end:
            raise ValueError(f"README.md must contain <!-- begin {name} --> followed by <!-- end {name} -->.")
        readme = f"{before}{begin}\n\n{table}\n\n{end}{after}"
    return readme


def main() -> None:
    write_text_atomically(Path("README.md"), update_readme(Path("README.md").read_text(encoding="utf-8")))
    write_text_atomically(Path("docs", "results.md"), render_results_page(cache.get_data_directory()))


if __name__ == "__main__":
    main()
