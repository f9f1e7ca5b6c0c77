"""Model auditing: HateCheck, robustness to character perturbations, long posts, and label issues."""

from pathlib import Path
from typing import Any

from common import cache, progress
from common.errors import InputError
from offlang.auditing.hatecheck import load_suite, run_suite
from offlang.auditing.label_issues import find_label_issues
from offlang.auditing.long_posts import measure_long_posts
from offlang.auditing.perturbations import compute_perturbed_recall
from offlang.evaluation import read_evaluation_rows
from offlang.files.table import FileOptions
from offlang.model.labels import require_positive
from offlang.model.model import Model, resolve_model

DEFAULT_LABEL_ISSUE_COUNT = 20


def audit(
    model: Model | str | Path,
    file: str | Path | None = None,
    lang: str | None = None,
    data_dir: str | Path | None = None,
    top: int = DEFAULT_LABEL_ISSUE_COUNT,
    skip_unlabelled: bool = False,
    **file_options: Any,
) -> dict[str, Any]:
    """Audit a model on HateCheck, on a labelled file, or on both.

    Args:
        model: A fitted `Model` with positive labels, or its directory.
        file: Labelled file for the perturbation, long-post and label issue checks.
        lang: HateCheck language, `"en"` or `"de"`.
        data_dir: Directory that contains HateCheck. Defaults to `OFFLANG_DATA`, or else a download.
        top: Maximum number of label issues to list.
        skip_unlabelled: Skip rows with a missing or unknown label, instead of raising `InputError`.
        **file_options: Fields of `FileOptions`.

    Returns:
        A dict with `method` and `positive`. `lang` adds `hatecheck`, and `file` adds `disguises` (recall under
        perturbation), `long_posts` and `suspects` (label issues).
    """
    if file is None and lang is None:
        raise InputError("An audit needs --lang en or --lang de for HateCheck, a labelled file, or both.")
    if top < 1:
        raise InputError(f"--top must be at least 1. Received: {top}")
    options = FileOptions(**file_options)
    suite = (
        None
        if lang is None
        else load_suite(lang, Path(data_dir).expanduser() if data_dir else cache.get_data_directory())
    )
    model = resolve_model(model)
    require_positive(model.positive_, model.classes_.tolist(), "An audit")
    rows = [] if file is None else read_evaluation_rows(model, file, skip_unlabelled, options)

    result: dict[str, Any] = {"method": model.method, "positive": model.positive_}
    hatecheck_fraction = 0 if suite is None else 0.2 if rows else 1
    if suite is not None:
        with progress.use_span(0, hatecheck_fraction):
            result["hatecheck"] = {"language": lang, **run_suite(model, suite)}
    if rows:
        with progress.use_span(hatecheck_fraction, 0.5):
            result["disguises"] = compute_perturbed_recall(
                model, [row.text for row in rows if row.label in model.positive_]
            )
        with progress.use_span(0.5, 0.9):
            result["long_posts"] = measure_long_posts(model, rows)
        with progress.use_span(0.9, 1):
            result["suspects"] = find_label_issues(model, rows, top)
    return result
