"""Corruption is detected, and saving loses nothing."""

import multiprocessing
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import offlang
from offlang.methods.transfer import resolve_base_checkpoint
from tests.saved_models import load_shared_model
from tests.support import create_toy_task, get_saved_model_path, write_csv

TEXTS = create_toy_task(6, seed=1)[0]


@pytest.fixture(scope="module")
def model():
    return offlang.Model(positive="rude").fit(*create_toy_task(40))


@pytest.fixture(scope="module")
def moved_transformer(tmp_path_factory):
    """A loaded model whose directory has since been deleted, and the directory that it was then saved to."""
    directory = tmp_path_factory.mktemp("transformer")
    loaded_model = offlang.load(shutil.copytree(get_saved_model_path("bert"), directory / "source"))
    shutil.rmtree(directory / "source")
    loaded_model.save(directory / "saved")
    return loaded_model, directory / "saved"


def zero_last_bytes(path):
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))


@pytest.mark.parametrize(
    ("pattern", "corrupt"),
    [
        ("arrays.safetensors", zero_last_bytes),
        ("part.json", lambda path: path.unlink()),
        ("checksums.json", zero_last_bytes),
        ("checksums.json", lambda path: path.unlink()),
        ("checksums.json", lambda path: path.write_text("{}")),
        ("checksums.json", lambda path: path.write_text("[]")),
    ],
)
def test_load_rejects_corrupt_file(model, tmp_path, pattern, corrupt):
    model.save(tmp_path)
    path = max(tmp_path.rglob(pattern), key=lambda path: path.stat().st_size)
    corrupt(path)
    with pytest.raises(offlang.InputError, match=f"is corrupt: {path.relative_to(tmp_path).as_posix()} "):
        offlang.load(tmp_path)
    model.save(tmp_path)
    np.testing.assert_allclose(offlang.load(tmp_path).predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_transfer_rejects_corrupt_weights(moved_transformer, tmp_path):
    directory = shutil.copytree(moved_transformer[1], tmp_path / "model")
    zero_last_bytes(next(directory.rglob("model.safetensors")))
    with pytest.raises(offlang.InputError, match=r"model\.safetensors is missing or differs"):
        resolve_base_checkpoint(directory, "unused", True, ["kind", "rude"], ["rude"])


def test_model_saved_after_its_source_is_deleted_loads_with_crlf_line_endings(moved_transformer, tmp_path):
    loaded_model, saved_directory = moved_transformer
    directory = shutil.copytree(saved_directory, tmp_path / "model")
    for path in directory.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_allclose(offlang.load(directory).predict_proba(TEXTS), loaded_model.predict_proba(TEXTS))


@pytest.mark.parametrize("has_checksums", [True, False])
def test_save_keeps_user_file_in_parts(model, tmp_path, has_checksums):
    if has_checksums:
        model.save(tmp_path)
    else:
        shutil.copytree(get_saved_model_path("ngram"), tmp_path, dirs_exist_ok=True)
    original_salt = offlang.load(tmp_path).text_hashes_.salt
    (tmp_path / "parts" / "decision" / "notes.txt").write_text("user data")
    with pytest.raises(offlang.InputError, match=r"would delete parts/decision/notes\.txt"):
        model.save(tmp_path)
    assert offlang.load(tmp_path).text_hashes_.salt == original_salt
    assert (tmp_path / "parts" / "decision" / "notes.txt").read_text() == "user data"


def test_save_replaces_every_released_model(model, tmp_path):
    for path in get_saved_model_path("").glob("*/model.json"):
        directory = shutil.copytree(path.parent, tmp_path / path.parent.name)
        (directory / "parts" / ".DS_Store").touch()
        model.save(directory)
        assert (directory / "parts" / "checksums.json").exists()


def test_predict_does_not_overwrite_the_model(model, tmp_path):
    model.save(directory := tmp_path / "model")
    input_path = write_csv(tmp_path / "comments.csv", [["text"], ["the idiot"]])
    for name in ("model.json", "parts/part.json"):
        with pytest.raises(offlang.InputError, match="is a file of the model"):
            offlang.predict(directory, input_path, directory / name)
    assert offlang.load(directory).classes_.tolist() == ["kind", "rude"]


def test_write_protected_model_and_output_are_not_replaced(model, tmp_path):
    model.save(tmp_path / "model")
    output_path = write_csv(tmp_path / "scored.csv", [["original"]])
    for path in (next((tmp_path / "model").rglob("arrays.safetensors")), output_path):
        path.chmod(0o444)
    with pytest.raises(offlang.InputError, match="write-protected"):
        model.save(tmp_path / "model")
    with pytest.raises(offlang.InputError, match="write-protected"):
        offlang.predict(model, write_csv(tmp_path / "comments.csv", [["text"], ["the idiot"]]), output_path)
    assert output_path.read_text().strip() == "original"


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(("name", "raises"), [("bert", True), ("ngram", False)])
@pytest.mark.parametrize("reloads", [False, True])
def test_forked_process_predicts_or_raises_without_hanging(name, raises, reloads):
    parent_model = load_shared_model(get_saved_model_path(name))
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def predict_in_child():
        try:
            child_model = offlang.load(get_saved_model_path(name)) if reloads else parent_model
            sender.send(child_model.predict(["idiot"])[0])
        except offlang.InputError as error:
            sender.send(str(error))

    child = context.Process(target=predict_in_child)
    child.start()
    try:
        assert receiver.poll(60)
        assert ("Load the model after the fork" if raises else "rude") in receiver.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("corrupt", [zero_last_bytes, lambda path: path.write_bytes(b"truncated"), Path.unlink])
def test_load_reports_checksum_error_for_corrupt_weights(moved_transformer, tmp_path, corrupt):
    directory = shutil.copytree(moved_transformer[1], tmp_path / "model")
    corrupt(next(directory.rglob("model.safetensors")))
    with pytest.raises(offlang.InputError, match=r"model\.safetensors is missing or differs"):
        offlang.load(directory)
