"""Migration of saved models to the current format, in memory. The files are not modified.

A manifest is the content of a component's `part.json`. Its `class` is a serialized class name, and its `values` hold
the component's JSON fields by serialized name.
"""

from collections.abc import Callable
from statistics import fmean

from common.serialization import Manifest

FORMAT_VERSION = 3


def _add_model_fields(manifest: Manifest) -> None:
    """Format 1 has the first deduplication key, and no record of the training texts' scripts."""
    manifest["values"] |= {"key_versions": [1], "scripts": None}


def _add_temperature(manifest: Manifest) -> None:
    """At this temperature, a text's calibrated odds are about its highest segment's, divided by the segment count."""
    manifest["values"]["temperature"] = 1 / 1.4 / fmean(manifest["values"]["calibration"]["scales"])


def _add_whole_characters(manifest: Manifest) -> None:
    """The window of format 1 limits both segments and whole texts, so one sentence within it keeps its score."""
    manifest["values"]["whole_characters"] = manifest["values"]["characters"]


def _keep_unspaced_words(manifest: Manifest) -> None:
    manifest["values"]["splits_unspaced_text"] = False


def _add_zero_offsets(manifest: Manifest) -> None:
    """Format 2 pools with a temperature alone."""
    values = manifest["values"]
    values["pooling"] = {"temperature": values.pop("temperature"), "segment_counts": [1], "offsets": [0]}


# By source format and serialized class name: a function that updates a manifest in place to the next format.
_MIGRATIONS: dict[int, dict[str, Callable[[Manifest], None]]] = {
    1: {
        "Model": _add_model_fields,
        "Decision": _add_temperature,
        "Windowed": _add_whole_characters,
        "WholeWordBaseline": _keep_unspaced_words,
    },
    2: {"Decision": _add_zero_offsets},
}
SUPPORTED_VERSIONS = (*_MIGRATIONS, FORMAT_VERSION)


def migrate_manifest(manifest: Manifest, format_version: int) -> None:
    """Update one component's `manifest` in place, from `format_version` to `FORMAT_VERSION`."""
    for version in range(format_version, FORMAT_VERSION):
        if migrate := _MIGRATIONS[version].get(manifest["class"]):
            migrate(manifest)
