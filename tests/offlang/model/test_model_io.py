import json
import shutil

import numpy as np
import pytest
from safetensors import numpy as safetensors

import offlang
from offlang.model.checksums import write_checksums
from offlang.model.serialized_names import COMPONENTS
from tests.saved_models import load_shared_model
from tests.support import ROOT, create_toy_task

RELEASED_DIRECTORY = ROOT / "tests" / "saved_models"
RELEASED_MODELS = sorted(
    path.parent.relative_to(RELEASED_DIRECTORY).as_posix() for path in RELEASED_DIRECTORY.glob("*/*/model.json")
)


@pytest.fixture(scope="module")
def model():
    return offlang.Model().fit(*create_toy_task(40))


@pytest.mark.parametrize("name", RELEASED_MODELS)
def test_released_model_loads_and_predicts_the_same(name):
    expected = json.loads((RELEASED_DIRECTORY / f"{name}.json").read_text("utf-8"))
    loaded_model = load_shared_model(RELEASED_DIRECTORY / name)
    # Floating-point differences between processors can change how a value rounds to int8.
    tolerance = 1e-2 if "int8" in name else 1e-4
    texts = np.array(expected["texts"])
    # Format 2 changed the scores of empty texts, and of those that a model splits.
    is_unchanged = np.array([not name.startswith("1/") or len(loaded_model.find_segments(text)) == 1 for text in texts])
    assert is_unchanged[:2].all()
    probabilities = np.array(expected["probabilities"])[is_unchanged]
    np.testing.assert_allclose(loaded_model.predict_proba(texts[is_unchanged]), probabilities, atol=tolerance)
    assert (
        loaded_model.predict(texts[is_unchanged]).tolist() == np.array(expected["predictions"])[is_unchanged].tolist()
    )
    assert loaded_model.has_seen(expected["texts"]).tolist() == expected["seen"]


def test_released_models_cover_every_component_within_size_limit():
    assert {json.loads(path.read_text())["class"] for path in RELEASED_DIRECTORY.rglob("part.json")} == set(COMPONENTS)
    assert (
        max(sum(path.stat().st_size for path in (RELEASED_DIRECTORY / name).rglob("*.*")) for name in RELEASED_MODELS)
        < 200_000
    )


def test_save_replaces_only_a_model_directory(model, tmp_path):
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    (tmp_path / "model" / "comments.csv").write_text("user data")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "model.json").write_text("{}")
    for name, message in {
        "model": "would delete comments.csv",
        "other": "not a model",
        "model/comments.csv": "is a file",
    }.items():
        with pytest.raises(offlang.InputError, match=message):
            model.save(tmp_path / name)
    assert (tmp_path / "model" / "comments.csv").read_text() == "user data"


def test_failed_save_preserves_existing_model(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    monkeypatch.setattr("offlang.methods.ngram.NgramClassifier.get_state", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.save(tmp_path / "model")
    assert offlang.load(tmp_path / "model").text_hashes_.salt == model.text_hashes_.salt
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("file_name", "old_text", "new_text", "message"),
    [
        ("model.json", '"format_version": 3', '"format_version": 4', "format 4"),
        ("model.json", "{", "", "is not a model"),
        ("parts/part.json", '"Model"', '"os.system"', "is corrupt"),
        ("parts/part.json", '"decision"', '"../../other"', "outside the component's directory"),
    ],
)
def test_load_rejects_modified_metadata(model, tmp_path, file_name, old_text, new_text, message):
    model.save(tmp_path)
    (tmp_path / file_name).write_text((tmp_path / file_name).read_text().replace(old_text, new_text))
    (tmp_path / "parts" / "checksums.json").unlink()
    write_checksums(tmp_path / "parts")  # Whoever crafts a model controls its checksums too.
    with pytest.raises(offlang.InputError, match=message):
        offlang.load(tmp_path)


def test_load_rejects_tree_with_out_of_bounds_child(tmp_path):
    directory = shutil.copytree(RELEASED_DIRECTORY / "1" / "random-forest", tmp_path / "model")
    path = directory / "parts/decision/classifier/classifier/arrays.safetensors"
    arrays = safetensors.load_file(path)
    safetensors.save_file({**arrays, "right_child": arrays["right_child"] + 10**6}, path)
    with pytest.raises(offlang.InputError, match="index out of bounds"):
        offlang.load(directory)


def test_load_does_not_execute_checkpoint_code(tmp_path, monkeypatch):
    directory = shutil.copytree(RELEASED_DIRECTORY / "1" / "bert", tmp_path / "model")
    checkpoint = next(directory.rglob("checkpoint"))
    (checkpoint / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    tokenizer_config = json.loads((checkpoint / "tokenizer_config.json").read_text())
    tokenizer_config |= {"tokenizer_class": "Custom", "auto_map": {"AutoTokenizer": ["custom.Custom", "custom.Custom"]}}
    (checkpoint / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    assert offlang.load(directory).predict(["idiot"]).tolist() == ["rude"]
    assert not (tmp_path / "ran").exists()
