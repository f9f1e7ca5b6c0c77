"""The metadata of a fitted model, which `model.json` holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offlang.methods.pooled_decision import PooledDecision
from offlang.methods.registry import get_method
from offlang.model.versions import get_versions

_LOCAL_PATH_PLACEHOLDER = "(local, so not recorded)"


def build_description(
    parameters: Mapping[str, Any],
    decision: PooledDecision,
    example_count: int,
    identity_terms: list[str],
    identity_example_count: int,
) -> dict[str, Any]:
    """Return the metadata as JSON values.

    Args:
        parameters: The parameters of the `Model`.
        decision: Its fitted estimator.
        example_count: The number of training and validation examples that it received.
        identity_terms: The user's identity terms.
        identity_example_count: The number of added examples that mention groups.
    """
    return {
        "method": parameters["method"],
        "labels": decision.classes_.tolist(),
        "positive": decision.positive,
        "rows": example_count,
        "held_out": None,
        "target_precision": parameters["target_precision"] and float(parameters["target_precision"]),
        "checkpoint": _redact_path(parameters["checkpoint"] or get_method(parameters["method"]).default_checkpoint),
        "vectors": _redact_path(parameters["vectors"]),
        "settings": format_settings(parameters["settings"]),
        "seed": int(parameters["seed"]),
        "identity_terms": identity_terms or None,
        "identity_examples": bool(parameters["identity_examples"]),
        "added_rows": identity_example_count,
        "versions": get_versions(),
        "training": decision.get_summary(),
    }


def format_settings(settings: Mapping[str, Any] | None) -> dict[str, str]:
    """Return the hyperparameter overrides `settings` with their values as text, as `--set` receives them."""
    return {name: str(value) for name, value in (settings or {}).items()}


def _redact_path(name: str | Path | None) -> str | None:
    if name is None:
        return None
    return _LOCAL_PATH_PLACEHOLDER if Path(name).expanduser().exists() else str(name)
