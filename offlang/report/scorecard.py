"""Terminal output of `train` and `evaluate`: metric tables and warnings."""

from typing import Any

from offlang.model.labels import format_labels
from offlang.report import terminal
from offlang.report.report_table import ReportTable
from offlang.report.training_notices import format_unsupported_precision_notice

Metrics = dict[str, Any]
MIN_HOLDOUT_EXAMPLES_PER_CLASS = 30


def show_training(description: dict[str, Any]) -> None:
    """Print the holdout metrics and the decision threshold in `description`, a model's `description_`."""
    metrics = description["held_out"]
    training_set = "then refitted on all" if metrics["refitted"] else "after training on the other"
    note = f"Evaluated on {metrics['n']:,} held-out comments, {training_set} {description['rows']:,}."
    terminal.print_table(_build_summary_table({description["method"]: metrics}, note))
    terminal.print_table(_build_per_class_table(metrics, "Per-class metrics on the holdout split"))
    if positive_labels := description["positive"]:
        probability = " + ".join(f"P({label})" for label in positive_labels)
        threshold = description["training"]["threshold"]
        message = f"Decision threshold: a comment is flagged if {probability} >= {threshold:.3f}."
        terminal.output.print(terminal.escape_control_characters(message))
        if description["target_precision"]:
            summary = description["training"]
            terminal.output.print(
                f"The saved model has a validation precision of {summary['validation_precision']:.2f}"
                f" and a recall of {summary['validation_recall']:.2f}."
            )
        if description["added_rows"]:
            terminal.output.print(f"Training added {description['added_rows']:,} examples that mention groups.")
        elif description["identity_examples"]:
            terminal.output.print(
                "This language has no built-in identity terms, so a harmless mention of a group may be flagged. "
                "List the groups' names with --identity-terms FILE."
            )
    elif (threshold := description["training"].get("threshold")) is not None:
        label = description["labels"][1]
        message = f"Decision threshold: {label} is predicted if P({label}) >= {threshold:.3f}."
        terminal.output.print(terminal.escape_control_characters(message))


def show_evaluation(metrics: Metrics) -> None:
    """Print the summary, per-class table and confusion matrix of `metrics`, the result of `offlang.evaluate`."""
    metrics_by_subset = {"all rows": metrics}
    if metrics["seen"] and metrics["unseen"]:
        metrics_by_subset |= {"seen in training": metrics["seen"], "unseen": metrics["unseen"]}
        note = "Only the unseen rows estimate performance on new comments."
    elif metrics["seen"]:
        note = "The model was trained on all of these comments, so they do not estimate performance on new ones."
    else:
        note = "The model was trained on none of these comments."
    labels = list(map(str, metrics["labels"]))
    confusion_rows = [
        [label, *(f"{count:,}" for count in counts)] for label, counts in zip(labels, metrics["confusion"], strict=True)
    ]
    terminal.print_table(_build_summary_table(metrics_by_subset, note))
    terminal.print_table(_build_per_class_table(metrics, "Per-class metrics on all rows"))
    terminal.print_table(
        ReportTable("Confusion matrix (rows: true labels, columns: predictions)", ["", *labels], confusion_rows)
    )


def collect_warnings(description: dict[str, Any]) -> list[str]:
    """Return warnings about the reliability of a newly trained model, from its `description`."""
    metrics, warnings = description["held_out"], []
    if target_precision := description["target_precision"]:
        flagged = metrics["flagged"]
        if notice := format_unsupported_precision_notice(description):
            warnings.append(notice)
        elif flagged["precision"] < target_precision:
            warnings.append(
                f"A precision of {target_precision:g} is met on the validation split, but holdout precision is "
                f"{flagged['precision']:.3f} ({flagged['n']:,} comments flagged)."
            )
    if metrics["macro_f1_interval"][0] <= metrics["baseline"]["macro_f1"]:
        warnings.append("The 95% confidence interval of macro F1 is not entirely above the majority class baseline.")
    rare_labels = [
        label
        for label, class_metrics in metrics["per_class"].items()
        if class_metrics["n"] < MIN_HOLDOUT_EXAMPLES_PER_CLASS
    ]
    if rare_labels:
        warnings.append(
            f"The metrics have high variance: the holdout split has fewer than {MIN_HOLDOUT_EXAMPLES_PER_CLASS} "
            f"examples of {format_labels(rare_labels)}."
        )
    if not description["positive"]:
        warnings.append(
            "No label is known to be offensive, so long comments, empty comments and mentions of groups get no special "
            "handling. Name the offensive labels with --positive."
        )
    return warnings


def _build_summary_table(metrics_by_name: dict[str, Metrics], note: str) -> ReportTable:
    """The majority class baseline of the first entry is inserted as the second row."""

    def build_row(name: str, row_count: int, metrics: Metrics) -> list[str]:
        interval = " ({:.3f}-{:.3f})".format(*metrics["macro_f1_interval"]) if "macro_f1_interval" in metrics else ""
        macro_f1 = f"{metrics['macro_f1']:.3f}{interval}"
        return [name, f"{row_count:,}", macro_f1, f"{metrics['weighted_f1']:.3f}", f"{metrics['accuracy']:.3f}"]

    first_metrics = next(iter(metrics_by_name.values()))
    baseline = first_metrics["baseline"]
    rows = [build_row(name, metrics["n"], metrics) for name, metrics in metrics_by_name.items()]
    rows.insert(1, build_row("majority class", first_metrics["n"], baseline))
    legend = f"The majority class is {baseline['label']}. CI is the bootstrap confidence interval."
    return ReportTable("", ["", "rows", "macro F1 (95% CI)", "weighted F1", "accuracy"], rows, [legend, note])


def _build_per_class_table(metrics: Metrics, title: str) -> ReportTable:
    rows = [
        [label, f"{class_metrics['n']:,}", *(f"{class_metrics[name]:.3f}" for name in ("precision", "recall", "f1"))]
        for label, class_metrics in metrics["per_class"].items()
    ]
    notes = []
    if flagged := metrics["flagged"]:
        notes.append(
            f"Precision {flagged['precision']:.2f}, recall {flagged['recall']:.2f} ({flagged['n']:,} comments flagged)."
        )
    return ReportTable(title, ["label", "rows", "precision", "recall", "F1"], rows, notes)
