"""The report's plots, each an SVG image in a `data:` URL."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.reporting import tables
from experiments.reporting.curves import LearningCurve
from experiments.reporting.published import PublishedScores
from experiments.reporting.results import ResultRecord

MEASURED_COLOUR, PUBLISHED_COLOUR = "#0b5cad", "#c2410c"
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "offlang",
    # Dollar signs in a checkpoint name must not be parsed as mathtext.
    "text.parse_math": False,
}


@rc_context(_STYLE)
def plot_against_published(records: Sequence[ResultRecord], published: PublishedScores) -> str:
    """Plot the score and interval of one split's `records` beside the `published` scores, and return a data URL."""
    metric, figure = published.get_metric(records[0]), Figure(figsize=(6.5, 0.9 + 0.26 * len(records)))
    axes = figure.subplots()
    scored_records = {position: record for position, record in enumerate(records) if not record.get("collapsed")}
    for position, record in scored_records.items():
        axes.hlines(position, *record[f"{metric}_interval"], color=MEASURED_COLOUR)
    scores = [record[metric] for record in scored_records.values()]
    axes.plot(scores, list(scored_records), "o", color=MEASURED_COLOUR, label="ours, with 95% CI")
    if published_scores := {
        position: float(text)
        for position, record in enumerate(records)
        if (text := published.get_published_score(record, metric))
    }:
        axes.plot(
            list(published_scores.values()),
            list(published_scores),
            "D",
            color=PUBLISHED_COLOUR,
            fillstyle="none",
            label="published",
        )
    axes.set_yticks(range(len(records)), tables.format_record_names(records))
    axes.set(xlabel=tables.METRIC_NAMES[metric], ylim=(len(records) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return _encode_data_url(figure, bbox_inches="tight")


@rc_context(_STYLE)
def plot_learning_curves(curves: Sequence[LearningCurve]) -> str:
    """Plot the training loss and validation macro F1 of `curves`, and return a data URL.

    A triangle marks a learning rate reduction, and a circle the best epoch.
    """
    figure = Figure(figsize=(6.5, 2.1))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.2, top=0.88, wspace=0.22)
    loss_axes, f1_axes = figure.subplots(1, 2)
    for axes, title in ((loss_axes, "training loss"), (f1_axes, "validation macro F1")):
        axes.set(title=title, xlabel="epoch", xlim=(0.5, max(len(curve.loss) for curve in curves) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    f1_axes.set_visible(bool(curves[0].validation_f1))
    for index, curve in enumerate(curves):
        colour, reductions = f"C{index}", curve.lr_reduction_epochs
        for axes, values in ((loss_axes, curve.loss), (f1_axes, curve.validation_f1)):
            axes.plot(range(1, len(values) + 1), values, ".-", color=colour, linewidth=1, markersize=3)
            axes.plot(reductions, [values[epoch - 1] for epoch in reductions], "v", color=colour, markersize=5)
        if curve.validation_f1 and curve.best_epoch:
            best_f1 = curve.validation_f1[curve.best_epoch - 1]
            f1_axes.plot(curve.best_epoch, best_f1, "o", color=colour, fillstyle="none", markersize=8)
    return _encode_data_url(figure)


def _encode_data_url(figure: Figure, bbox_inches: str | None = None) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", bbox_inches=bbox_inches, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
