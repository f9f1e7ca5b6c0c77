"""The names in these tests are the file format. A failure means that released files would no longer match."""

import json
from dataclasses import dataclass, fields

import numpy as np
import pytest
from safetensors import numpy as safetensors

from common.serialization import load_component, save_component
from common.serialized_class import SerializedClass
from offlang.model.migrations import migrate_manifest
from offlang.model.serialized_names import SETTINGS, serialize_settings
from tests.saved_models import load_shared_model
from tests.support import get_saved_model_path

RELEASED_MODELS = sorted(path.parent.name for path in get_saved_model_path(".").glob("*/model.json"))
FINE_TUNING_NAMES = (
    "learning_rate epochs batch_size warmup_share weight_decay max_length epsilon max_gradient_norm head_dropout "
    "precision layers thresholded early_stopping_patience"
)
SETTING_NAMES = {
    "fine_tuning": FINE_TUNING_NAMES,
    "masked_lm": f"{FINE_TUNING_NAMES} mask_share",
    "network": "max_length learning_rate epsilon batch_size epochs plateau_patience plateau_factor min_learning_rate "
    "stop_patience",
    "skip_gram": "dimensions epochs min_tokens min_count buckets",
    "holdout": "holdout_share",
    "folds": "folds",
    "naive_bayes": "alpha",
    "svm": "alpha random_state max_iter",
    "random_forest": "n_estimators",
    "selection": "validation_share attempts",
    "ensemble": "members",
    "ngram": "characters words cost",
    "blend": "validation_parts share",
    "auxiliary_data": "rows",
    "ablation": "starts last_pass twice_as_long share smooth",
}


def read_manifests(model_directory):
    """Return each `part.json`, with the array names of its directory, by relative path."""
    manifests = {}
    for path in model_directory.rglob("part.json"):
        arrays_path = path.with_name("arrays.safetensors")
        array_names = set(safetensors.load_file(arrays_path)) if arrays_path.exists() else set()
        manifests[path.relative_to(model_directory)] = json.loads(path.read_text()), array_names
    return manifests


@pytest.mark.parametrize("name", RELEASED_MODELS)
def test_save_writes_original_names_of_released_model(name, tmp_path):
    load_shared_model(get_saved_model_path(name)).save(tmp_path)
    expected_manifests = read_manifests(get_saved_model_path(name))
    for manifest, _ in expected_manifests.values():
        migrate_manifest(manifest, format_version=1)
    assert read_manifests(tmp_path) == expected_manifests


@pytest.mark.parametrize("name", sorted({*SETTINGS, *SETTING_NAMES}))
def test_serialize_settings_uses_released_names(name):
    settings_class = SETTINGS[name].import_class()
    required_values = (1e-3, 1, 1, 0.1, 0.0) if name in ("fine_tuning", "masked_lm") else ()
    settings = settings_class(*required_values)
    expected_values = [getattr(settings, field.name) for field in fields(settings)]
    assert serialize_settings(settings) == dict(zip(SETTING_NAMES[name].split(), expected_values, strict=True))


@dataclass
class RenamedComponent:
    fraction: float
    kernel_0: np.ndarray

    def get_state(self):
        return vars(self)

    @classmethod
    def from_state(cls, **state):
        return cls(**state)


def test_renamed_python_names_keep_their_serialized_names(tmp_path):
    python_names = {"share": "fraction", "weight": "kernel"}
    classes = {"Original": SerializedClass(f"{__name__}.RenamedComponent", ("share", "weight"), python_names)}
    component = RenamedComponent(0.5, np.ones(1))
    save_component(component, tmp_path / "component", classes)
    ((manifest, array_names),) = read_manifests(tmp_path).values()
    assert (manifest["class"], manifest["values"], array_names) == ("Original", {"share": 0.5}, {"weight_0"})
    assert load_component(tmp_path / "component", classes) == component


@pytest.mark.parametrize(("class_name", "message"), [("RenamedComponent", "`fraction`"), ("Original", "The class")])
def test_save_component_rejects_unlisted_name(tmp_path, class_name, message):
    classes = {"Original": SerializedClass(f"{__name__}.{class_name}", ("share", "weight"))}
    with pytest.raises(LookupError, match=message):
        save_component(RenamedComponent(0.5, np.ones(1)), tmp_path / "component", classes)
