"""Audit results as tables, for the terminal and the HTML report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common.filesystem import write_text_atomically
from offlang.report.html import render_template
from offlang.report.report_table import ReportTable

Audit = dict[str, Any]
MAX_DISPLAY_CHARACTERS = 300


def build_audit_tables(audit: Audit) -> Iterator[ReportTable]:
    """Yield the tables for the sections of `audit`, the result of `offlang.audit`."""
    if hatecheck := audit.get("hatecheck"):
        yield from (_build_functionality_table(hatecheck), _build_group_table(hatecheck))
    if "disguises" in audit:
        yield _build_perturbation_table(audit["disguises"])
        yield _build_long_post_table(audit["long_posts"])
        yield _build_label_issue_table(audit["suspects"])


def write_html_report(path: Path, audit: Audit) -> None:
    """Write the tables of `audit` to `path` atomically, as one self-contained HTML file."""
    title, tables = f"Audit of a model trained with {audit['method']}", list(build_audit_tables(audit))
    write_text_atomically(path, render_template(__package__, "audit.html", title=title, audit_tables=tables))


def _build_functionality_table(hatecheck: Audit) -> ReportTable:
    rows = [
        [
            f"{name}*" if result["rude_without_hate"] else name,
            "hateful" if result["hateful"] else "non-hateful",
            str(result["accuracy"]["n"]),
            f"{result['accuracy']['share']:.0%}",
        ]
        for name, result in hatecheck["functions"].items()
    ]
    notes = [
        "HateCheck labels hate against a protected group, which is narrower than offensive language.",
        "* Non-hateful profanity, abuse or quoted slurs. Flagging these may be correct.",
        "The false positive rate counts only neutral and positive mentions of groups (ident_neutral_nh, ident_pos_nh).",
    ]
    title = f"HateCheck ({hatecheck['language']}): accuracy by functionality"
    return ReportTable(title, ["functionality", "label", "cases", "accuracy"], rows, notes, text_columns=2)


def _build_group_table(hatecheck: Audit) -> ReportTable:
    def build_row(name: str, metrics: Audit) -> list[str]:
        false_positives = metrics["false_alarms"]
        rate = "{:.0%} ({:.0%}-{:.0%})".format(false_positives["share"], *false_positives["interval"])
        return [name, str(false_positives["n"]), rate, f"{metrics['hate_caught']['share']:.0%}"]

    rows = [*(build_row(*group) for group in hatecheck["groups"].items()), build_row("all", hatecheck)]
    header = ["group", "harmless mentions", "false positive rate (95% CI)", "recall"]
    notes = [
        "The false positive rate is measured on harmless mentions: neutral or positive sentences that name the group. "
        "Recall is measured on hateful cases. CI is the Wilson confidence interval."
    ]
    return ReportTable(f"HateCheck ({hatecheck['language']}): false positives by identity group", header, rows, notes)


def _build_perturbation_table(perturbations: Audit) -> ReportTable:
    metric_keys = ("recall", "disguised_recall", "lost")
    rows = [
        [name, f"{result['n']:,}", *(f"{result[key]:z.0%}" if result["n"] else "-" for key in metric_keys)]
        for name, result in perturbations["kinds"].items()
    ]
    notes = [f"Every word of at least three letters is perturbed, in the file's {perturbations['n']:,} positive rows."]
    if seen_count := perturbations["seen"]:
        notes.append(f"The model was trained on {seen_count:,} of them, which inflates the original recall.")
    header = ["perturbation", "changed rows", "original", "perturbed", "decrease"]
    return ReportTable("Recall under perturbation", header, rows, notes)


def _build_long_post_table(long_posts: Audit) -> ReportTable:
    def format_rate(rate: float | None) -> str:
        return "-" if rate is None else f"{rate:.0%}"

    rows = [["1", f"{long_posts['harmless']:,}", format_rate(long_posts["false_positive_rate"]), "-"]]
    rows += [
        [
            f"{result['comments']}, {'with' if result['line_breaks'] else 'without'} line breaks",
            f"{result['n']:,}",
            format_rate(result["false_positive_rate"]),
            format_rate(result["recall"]),
        ]
        for result in long_posts["posts"]
    ]
    notes = ["A post joins random harmless comments of the file."]
    if long_posts["clear"]:
        notes.append(
            f"For recall, one of them is replaced by one of {long_posts['clear']:,} clearly offensive comments, whose "
            f"probability alone is at least {long_posts['min_clear_probability']:.2f}."
        )
    if seen_count := long_posts["seen"]:
        notes.append(f"The model was trained on {seen_count:,} of the harmless comments, which lowers both rates.")
    return ReportTable("Long posts", ["comments per post", "posts", "false positive rate", "recall"], rows, notes)


def _build_label_issue_table(issues: Audit) -> ReportTable:
    rows = [
        [str(row["line"]), str(row["label"]), str(row["likelier"]), _truncate_text(row["text"]), f"{row['score']:.3f}"]
        for row in issues["rows"]
    ]
    notes = [
        f"The most probable class (argmax) differs from the label in {issues['doubted']:,} of {issues['n']:,} rows. "
        "P(label) is the predicted probability of the file's label. Review these rows before relabelling: many are "
        "model errors."
    ]
    if issues["seen"]:
        if method := issues["seen_judged_by"]:
            treatment = f"use out-of-fold predictions of {method} on this file"
        else:
            treatment = "are skipped: the file has too few examples per class for cross-validation"
        notes.append(f"The {issues['seen']:,} rows that the model was trained on {treatment}.")
    header = ["line", "label", "argmax", "comment", "P(label)"]
    return ReportTable("Likely label issues", header, rows, notes, text_columns=4)


def _truncate_text(text: str) -> str:
    prefix = " ".join(text[:MAX_DISPLAY_CHARACTERS].split())
    return f"{prefix}..." if len(text) > MAX_DISPLAY_CHARACTERS else prefix
