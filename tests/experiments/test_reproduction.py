"""The reproduction table, built from synthetic records, in every output that shows it."""

import json
import re
import shutil

import pytest
from rich.console import Console

from experiments import brums_2019, leaderboard, wlvrit_2020, write_results
from experiments.pipeline.command import RECORDED_DIRECTORY
from experiments.reporting import documents, tables
from experiments.reporting.console import render_comparison
from experiments.reporting.published_scores import BRUMS, WLVRIT
from experiments.reporting.reproduction import VERDICT_RULE, build_reproduction_table
from experiments.reporting.results import read_rows
from tests.support import ROOT

BASE_SETUP, LARGE_SETUP = {"checkpoint": "FacebookAI/xlm-roberta-base"}, {"checkpoint": "FacebookAI/xlm-roberta-large"}
ONE_CLASS_CONFUSION = [[8, 0], [2, 0]]


def create_record(score, seed=0, epochs=10, **overrides):
    """Return a record of German BERT, whose published score is 0.5464, unless `overrides` say otherwise."""
    return {
        **{"dataset": "hasoc2019-de", "task": "a", "model": "bert", "split": "test", "seed": seed},
        **{"setup": {"checkpoint": "mbert"}, "settings": {"options": {"settings": {"epochs": epochs}}}},
        **{"n": 10, "labels": ["NOT", "HOF"], "confusion": [[7, 1], [1, 1]]},
        **dict.fromkeys(tables.METRIC_NAMES, score),
        **{f"{metric}_interval": [score - 0.03, score + 0.04] for metric in tables.METRIC_NAMES},
        **{"departures": [], "demo": False, "empty_texts": 0, "wall_seconds": 3, "training": {"precision": "float32"}},
        **{"command": "run", "commit": "a" * 40, "versions": {"offlang": "0.5.0"}, "finished": "2027-01-02T00:00:00"},
        "hardware": {"processor": "any", "cores": 2},
        **overrides,
    }


def create_malayalam_record(model, score, epochs=3, setup=BASE_SETUP):
    departures = [] if setup == LARGE_SETUP else ["the paper used the large model"]
    identity = {"dataset": "dravidian2020-ml", "split": "dev", "model": model, "setup": setup}
    return create_record(score, **identity, departures=departures, settings={"fine_tuning": {"epochs": epochs}})


def build_table(*records, published=BRUMS):
    return build_reproduction_table([(published, records)])


def render_terminal(records, published):
    console = Console(width=80, record=True)
    console.print(render_comparison(records, published, "This run"))
    return console.export_text()


THREE_SEEDS = [create_record(score, seed) for seed, score in enumerate((0.54, 0.55, 0.56))]
MODIFIED_RECORD = create_malayalam_record(
    "xlmr+tl+ase+lm", 0.91, epochs=10, setup={**BASE_SETUP, "set": {"member.epochs": 10}}
)


def test_reproduction_table_omits_the_standard_deviation_for_one_seed():
    table = build_table(create_record(0.55))
    assert table.rows == [["German", "bert", "0.5464", "0.550", "0.520-0.590", "1", "reproduced"]]
    assert table.notes[0] == VERDICT_RULE
    assert table.notes[1].startswith("German: macro F1 on test.")
    assert "omits the variance between seeds" in table.notes[1]
    assert len(table.notes) == 2


def test_reproduction_table_averages_seeds_in_one_row():
    table = build_table(*THREE_SEEDS, create_record(0.9, split="holdout"), create_record(0.9, model="cnn-2d"))
    assert table.rows == [["German", "bert", "0.5464", "0.550 ± 0.010", "0.511-0.597", "3", "reproduced"]]
    assert "Student's t" in table.notes[1]
    assert not re.search("omits|differ", table.notes[1])


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([create_record(0.5164)], "reproduced"),
        ([create_record(0.5163)], "below"),
        ([create_record(0.5764)], "reproduced"),
        ([create_record(0.5765)], "above"),
        ([create_record(0.55), create_record(0.45, seed=1)], "below"),
        ([create_record(0.5, macro_f1_interval=[0.1, 0.9])], "below"),
        ([create_record(0.55, weighted_f1=0.1)], "reproduced"),
        ([create_record(0.55, departures=["another checkpoint"])], "close"),
        ([create_record(0.55, setup={"set": {"bert.batch_size": 8}})], "close"),
        ([create_record(0.55, epochs=3)], "close"),
        ([create_record(0.6), create_record(0.46, seed=1, confusion=ONE_CLASS_CONFUSION)], "close"),
        ([create_record(0.46, epochs=3)], "below"),
    ],
)
def test_reproduction_table_applies_the_verdict_rule(records, expected):
    (row,) = build_table(*records).rows
    assert row[-1] == expected


def test_reproduction_table_names_and_separates_other_epoch_counts():
    table = build_table(create_record(0.46, epochs=3, confusion=ONE_CLASS_CONFUSION), *THREE_SEEDS[1:])
    assert [(row[1], row[3]) for row in table.rows] == [("bert! (3 epochs)", "0.460"), ("bert", "0.555 ± 0.007")]
    assert table.notes[2] == (
        "!: predicts one class only. German bert! seed 0: 3 epochs, where the paper and the default use 10."
    )


def test_reproduction_table_notes_seeds_with_mixed_precisions_and_commits():
    other_seed = create_record(0.56, seed=1, training={"precision": "mixed_bfloat16"}, commit="b" * 40 + "-dirty")
    table = build_table(create_record(0.54), other_seed, create_record(0.55, seed=2, commit=None))
    assert table.rows[0][3] == "0.550 ± 0.010"
    expected = "precision (float32, mixed_bfloat16) and commit (aaaaaaa, bbbbbbb with changes, unknown)"
    assert f"German bert: the seeds differ in {expected}" in table.notes[1]


def test_reproduction_table_counts_collapsed_seeds_without_scoring_them():
    collapsed = create_record(0.2, seed=3, collapsed=True, confusion=ONE_CLASS_CONFUSION)
    table = build_table(*THREE_SEEDS, collapsed)
    assert table.rows[0][1:] == ["bert", "0.5464", "0.550 ± 0.010", "0.511-0.597", "3 of 4", "reproduced"]
    assert "excludes 1 of 4 seeds as collapsed" in table.notes[1]
    assert build_table(collapsed).rows[0][2:] == ["0.5464", "-", "-", "0 of 1", "collapsed"]


def test_reproduction_table_sorts_modified_rows_last_and_names_checkpoints():
    records = [
        MODIFIED_RECORD,
        create_malayalam_record("xlmr+tl+ase+lm", 0.871),
        create_malayalam_record("xlmr+mse", 0.7),
    ]
    records += [create_malayalam_record("xlmr", 0.868), create_malayalam_record("xlmr", 0.88, setup=LARGE_SETUP)]
    table = build_table(*records, published=WLVRIT)
    assert [[*row[1:4], row[-1]] for row in table.rows] == [
        ["xlmr* (xlm-roberta-base)", "0.86", "0.868", "close"],
        ["xlmr (xlm-roberta-large)", "0.86", "0.880", "reproduced"],
        ["xlmr+tl+ase+lm*", "0.93", "0.871", "below"],
        ["xlmr+tl+ase+lm*~ (10 epochs)", "0.93", "0.910", "close"],
    ]
    assert table.notes[0].endswith("in the full results: 1 below.")
    assert "~: modified by --set" in table.notes[2]
    assert "modified by member.epochs=10" in table.notes[2]
    assert re.findall(r"(?:^|; )(\S+) is ", table.notes[3]) == ["xlmr", "tl", "ase", "lm", "dev"]


def test_concise_notes_define_every_mark_and_abbreviation_in_one_paragraph():
    seed_records = [create_record(0.46, confusion=ONE_CLASS_CONFUSION), create_record(0.2, seed=1, collapsed=True)]
    papers = [(BRUMS, seed_records), (WLVRIT, [MODIFIED_RECORD])]
    table = build_reproduction_table(papers, concise=True)
    assert table.rows == build_reproduction_table(papers).rows
    (note,) = table.notes
    assert note.startswith("German: macro F1 on test. Malayalam: weighted F1 on dev.")
    for term in ("Reproduced", "close", "SD", "CI", "*", "~", "!", "collapsed"):
        assert f" {term}: " in note
    for term in ("xlmr", "tl", "ase", "lm", "dev"):
        assert f" {term} is " in note
    assert "excludes 1 of 2 seeds" in note
    assert "checkpoint" not in note


def test_reproduction_table_lists_other_models_without_a_headline_model():
    table = build_table(create_malayalam_record("xlmr+mse", 0.7), published=WLVRIT)
    assert [row[1:4] for row in table.rows] == [["xlmr+mse*", "0.86", "0.700"]]
    assert "mse is a majority-vote self-ensemble" in table.notes[-1]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (create_record(0.5, model="cnn-2d", setup={"vectors": "corpus"}), "none of these rows has a published score"),
        (create_record(0.55, epochs=4, dataset="demo-de", demo=True), "scores cannot be compared with the paper"),
    ],
)
def test_every_output_explains_a_missing_published_score_and_omits_the_verdict(tmp_path, record, expected):
    documents.write_report(tmp_path, [record], BRUMS, "Title")
    outputs = [path.read_text("utf-8") for path in tmp_path.iterdir()] + [render_terminal([record], BRUMS)]
    assert len(outputs) == 4
    for output in outputs:
        assert expected in " ".join(output.split())
        assert not re.search("[vV]erdict:|epochs, where", output)


def test_every_output_starts_with_the_same_reproduction_table(tmp_path):
    documents.write_report(tmp_path, THREE_SEEDS, BRUMS, "BRUMS (HASOC 2019)")
    page, markdown, latex = ((tmp_path / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "md", "tex"))
    expected = ["German", "bert", "0.5464", "0.550 ± 0.010", "0.511-0.597", "3", "reproduced"]
    assert re.findall(r">([^<>]+)</t[hd]>", page.partition("<tbody>")[2])[:7] == expected
    assert re.findall(r"^\| (.*) \|$", markdown, re.M)[2].split(" | ") == expected
    assert latex.partition("\\midrule\n")[2].startswith(" & ".join(expected).replace("±", r"$\pm$"))
    assert render_terminal(THREE_SEEDS, BRUMS).partition("─\n")[2].split()[:9] == " ".join(expected).split()


def test_render_comparison_does_not_truncate_the_widest_row_at_80_columns():
    records = [{**MODIFIED_RECORD, "seed": seed, "collapsed": seed == 2} for seed in range(3)]
    records += [create_malayalam_record("xlmr", 0.88, setup=LARGE_SETUP), create_malayalam_record("xlmr", 0.868)]
    output = render_terminal(records, WLVRIT)
    assert "Malayalam xlmr+tl+ase+lm*~ 0.93 0.910 ± 0.000 0.880-0.950 2 of 3 close" in " ".join(output.split())
    assert "…" not in output


def test_latex_report_has_a_mean_row_unique_labels_and_bold_best_scores(tmp_path):
    network = create_record(0.555, model="cnn-2d", weighted_f1=0.5, setup={"vectors": "corpus"})
    documents.write_report(tmp_path, [THREE_SEEDS[0], network, *THREE_SEEDS[1:]], BRUMS, "BRUMS (HASOC 2019)")
    latex = (tmp_path / "report.tex").read_text("utf-8")
    assert re.findall(r"\\label\{(.*)\}", latex) == [
        "tab:brums-what-was-reproduced",
        "tab:brums-german-hasoc2019-de-test",
        "tab:brums-german-hasoc2019-de-test-by-class",
    ]
    _, scores, per_class_rows = re.findall(r"\\midrule\n(.*?)\n\\bottomrule", latex, re.S)
    # Seed 2 has the highest scores, but only the mean of a model's seeds competes.
    assert scores.splitlines()[2:] == [
        r"bert seed 2 & - & 0.560 & 0.530-0.600 & 0.5464 & +0.014 & 0.560 & 0.7870 & 3 s \\",
        r"bert mean $\pm$ SD, 3 seeds & - & 0.550 $\pm$ 0.010 & 0.511-0.597 & 0.5464 & +0.004 & "
        r"\textbf{0.550 $\pm$ 0.010} & 0.7870 & 3 s \\",
        r"cnn-2d seed 0 & corpus & \textbf{0.555} & 0.525-0.595 & - & - & 0.500 & - & 3 s \\",
    ]
    assert per_class_rows.splitlines()[3].endswith(r" & 0.55 $\pm$ 0.01 \\")
    assert "-{}-vectors wiki" in latex


def test_score_table_names_the_vectors_of_each_network():
    records = [
        create_record(0.5, model="cnn-2d", setup={"vectors": name}) for name in ("corpus", "wiki", "/data/cc.de.vec")
    ]
    table = tables.build_score_table([*records, create_record(0.55)], BRUMS)
    assert [row[table.header.index("vectors")] for row in table.rows] == ["corpus", "wiki", "cc.de.vec", "-"]
    output = " ".join(render_terminal(records[:1], BRUMS).split())
    assert "cnn-2d: vectors corpus." in output
    assert "The paper's vectors are --vectors wiki." in output


@pytest.mark.parametrize(
    ("experiment", "terms"),
    [
        pytest.param(brums_2019, ["holdout", "HOF", "NOT"], marks=pytest.mark.slow),
        (wlvrit_2020, ["tl", "mse", "ase", "lm", "dev-unseen"]),
        pytest.param(leaderboard, ["HOF", "PRFN", "TIN"], marks=pytest.mark.slow),
    ],
)
def test_recorded_report_defines_each_term_in_the_section_of_its_first_use(run, tmp_path, experiment, terms):
    assert run(experiment, "--recorded", "--out", "out")[0] == 0
    sections = re.split("\n##+ ", (tmp_path / "out" / "report.md").read_text("utf-8"))
    assert sections[1].startswith("Against the best" if experiment is leaderboard else "What was reproduced?")
    for term in terms:
        first_section = next(section for section in sections if re.search(rf"\b{term}\b", section))
        assert f" {term} is " in first_section


@pytest.mark.slow
def test_write_results_handles_several_seeds_and_a_modified_record(real_data, tmp_path, monkeypatch):
    recorded = shutil.copytree(RECORDED_DIRECTORY, tmp_path / "recorded")

    def replace_records(name, dataset, model, variants):
        """Replace the model's records with copies of its default-seed records, one for each of `variants`."""
        records = read_rows(recorded / name)
        replaced = [record for record in records if (record["dataset"], record["model"]) == (dataset, model)]
        templates = [record for record in replaced if record["seed"] == 0 and not tables.is_modified(record)]
        records = [record for record in records if record not in replaced]
        records += [{**record, **variant} for variant in variants for record in templates]
        (recorded / name / "results.json").write_text(json.dumps({"format_version": 1, "rows": records}))

    keys = ["seed", "settings", "macro_f1", "macro_f1_interval", "confusion"]
    replace_records(
        "brums-2019", "hasoc2019-de", "bert", [{key: record[key] for key in keys} for record in THREE_SEEDS]
    )
    modified = {key: MODIFIED_RECORD[key] for key in ("setup", "settings", "weighted_f1", "weighted_f1_interval")}
    replace_records("wlvrit-2020", "dravidian2020-ml", "xlmr+tl+ase+lm", [{}, modified])
    monkeypatch.setattr(write_results, "RECORDED_DIRECTORY", recorded)
    monkeypatch.setenv("OFFLANG_DATA", str(real_data))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "README.md", tmp_path)

    write_results.main()
    readme, page = ((tmp_path / name).read_text("utf-8") for name in ("README.md", "docs/results.md"))
    assert "| German | bert | 0.5464 | 0.550 ± 0.010 | 0.511-0.597 | 3 | reproduced |" in readme
    assert "|\n| Malayalam | xlmr+tl+ase+lm\\*\\~ (10 epochs) | 0.93 | 0.910 | 0.880-0.950 | 1 | close |" in readme
    assert readme.count("## What was reproduced?") == 1
    assert write_results.update_readme(readme) == readme
    assert "| bert mean ± SD, 3 seeds | - | 0.550 ± 0.010 | 0.511-0.597 | 0.5464 | +0.004 |" in page
    assert "not recorded" not in page


def test_update_readme_rejects_a_readme_without_markers():
    with pytest.raises(ValueError, match="begin reproduction"):
        write_results.update_readme("# offlang\n")
