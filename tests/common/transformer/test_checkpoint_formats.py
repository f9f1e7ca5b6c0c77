"""Tokenizer and weight formats other than tokenizer.json and one model.safetensors, on disk and from a hub."""

import hashlib
import io
import json
import os
import shutil
import string
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.numpy import load_file, save_file

from common.errors import InputError
from common.transformer import hub
from common.transformer.checkpoint import WORD_EMBEDDINGS, Checkpoint
from common.transformer.checkpoint_writer import save_checkpoint
from tests.support import WORDS, create_toy_task

NAME = "owner/model"
OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40
TEXT = "the film idiot"


def use_sentencepiece(directory):
    """Return the token ids of `TEXT`. XLM-R's are SentencePiece's plus 1."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(create_toy_task(200)[0]), model_writer=model, vocab_size=36, minloglevel=2, num_threads=1
    )
    remove_tokenizer(directory)
    (directory / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(TEXT)
    return [0, *(piece + 1 for piece in pieces), 2]


def use_bpe_codes(directory):
    """Return the token ids of `TEXT`, in PhoBERT's layout: four special tokens, then vocab.txt."""
    remove_tokenizer(directory)
    tokens = ["the", *string.ascii_lowercase, *(f"{letter}@@" for letter in string.ascii_lowercase)]
    (directory / "vocab.txt").write_text("".join(f"{token} 1\n" for token in tokens))
    (directory / "bpe.codes").write_text("t h 2\nth e</w> 1\n")
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps({**config, "tokenizer_class": "PhobertTokenizer"}))
    expected_tokens = ["the", "f@@", "i@@", "l@@", "m", "i@@", "d@@", "i@@", "o@@", "t"]
    return [0, *(tokens.index(token) + 4 for token in expected_tokens), 2]


def remove_tokenizer(directory):
    for path in directory.glob("tokenizer*"):
        path.unlink()


def pop_tensors(directory):
    tensors = load_file(directory / "model.safetensors")
    (directory / "model.safetensors").unlink()
    return tensors


def save_pytorch_file(tensors, path, **options):
    torch.save({name: torch.tensor(tensor) for name, tensor in tensors.items()}, path, **options)


def use_pytorch_file(directory):
    save_pytorch_file(pop_tensors(directory), directory / "pytorch_model.bin")


def use_legacy_pytorch_file(directory):
    save_pytorch_file(pop_tensors(directory), directory / "pytorch_model.bin", _use_new_zipfile_serialization=False)


def use_shards(directory, file_name="model.safetensors", save_shard=save_file):
    tensors = pop_tensors(directory)
    weight_map = {name: f"shard-{index % 2}{Path(file_name).suffix}" for index, name in enumerate(tensors)}
    for shard in set(weight_map.values()):
        save_shard({name: tensors[name] for name in tensors if weight_map[name] == shard}, directory / shard)
    (directory / f"{file_name}.index.json").write_text(json.dumps({"weight_map": weight_map}))


def use_pytorch_shards(directory):
    use_shards(directory, "pytorch_model.bin", save_pytorch_file)


def add_unused_weights(directory):
    save_file({f"roberta.{WORD_EMBEDDINGS}": np.zeros((3, 3), np.float32)}, directory / "model_old.safetensors")


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()}


def save_copy(checkpoint, output_directory):
    tensors = {name: checkpoint.read_tensor(name) for name in checkpoint if name.startswith("encoder.")}
    save_checkpoint(output_directory, checkpoint, [checkpoint.read_tensor(WORD_EMBEDDINGS)], tensors, block_count=2)
    return Checkpoint(str(output_directory), output_directory)


@pytest.fixture
def directory(checkpoints, tmp_path):
    return Path(shutil.copytree(checkpoints["xlm-roberta"], tmp_path / "source"))


@pytest.fixture
def without_pytorch(monkeypatch):
    monkeypatch.setattr("common.errors.find_spec", lambda module: None)


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory` as the repository `NAME`, at every commit."""

    def do_GET(self):
        path, hub_server = self.path.partition("?")[0], self.server
        hub_server.requests.append(path)
        files = {name: (hub_server.directory / name).read_bytes() for name in list_files(hub_server.directory)}
        commit = OLD_COMMIT if OLD_COMMIT in path else NEW_COMMIT
        if "/tree/" in path:
            if hub_server.listing_failure_count:
                hub_server.listing_failure_count -= 1
                return self.send_error(503)
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0"} for name in files]
            content = json.dumps(listing).encode()
        elif path.startswith("/api/"):
            content = json.dumps({"id": NAME, "sha": commit}).encode()
        elif (content := files.get(path.split("/", 5)[-1])) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub_server(directory, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.directory, server.requests, server.listing_failure_count = directory, [], 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    yield server
    server.shutdown()
    server.server_close()


def test_a_very_long_hub_timeout_does_not_fail_the_download(hub_server, directory, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    assert list_files(Checkpoint.find(NAME).directory) == list_files(directory)


@pytest.mark.parametrize("convert_checkpoint", [use_sentencepiece, use_bpe_codes])
def test_tokenizer_formats_round_trip_through_download_and_save(hub_server, directory, tmp_path, convert_checkpoint):
    expected_ids = convert_checkpoint(directory)
    downloaded = Checkpoint.find(NAME)
    assert list_files(downloaded.directory) == list_files(directory)
    for checkpoint in (downloaded, save_copy(downloaded, tmp_path / "saved")):
        # Tokenizers are cached by content, and the saved copy must load from its own files.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("common.transformer.checkpoint._tokenizer_cache", {})
            checkpoint.check()
        assert checkpoint.tokenize([TEXT], 64)[0].tolist() == expected_ids
        assert checkpoint.tokenize([TEXT], 4)[0].tolist() == [*expected_ids[:3], 2]
        assert checkpoint.compute_length_ratios([TEXT], 4).tolist() == [(len(expected_ids) - 2) / 2]
    hub_server.requests.clear()
    assert Checkpoint.find(NAME).directory == downloaded.directory
    assert hub_server.requests == []


@pytest.mark.parametrize(
    "convert_checkpoint", [use_shards, use_pytorch_file, use_legacy_pytorch_file, use_pytorch_shards]
)
def test_weight_formats_round_trip_through_download_and_save(
    hub_server, checkpoints, directory, tmp_path, convert_checkpoint
):
    expected, token_ids = Checkpoint.find(checkpoints["xlm-roberta"]), np.array([5, 6, 2], np.int32)
    convert_checkpoint(directory)
    expected_files = list_files(directory)
    add_unused_weights(directory)
    downloaded = Checkpoint.find(NAME)
    assert list_files(downloaded.directory) == expected_files
    for checkpoint in (downloaded, Checkpoint.find(directory), save_copy(downloaded, tmp_path / "saved")):
        checkpoint.check()
        assert set(checkpoint) == set(expected)
        # Callers modify the arrays in place.
        checkpoint.read_token_embeddings(token_ids).fill(0)
        checkpoint.read_tensor(WORD_EMBEDDINGS).fill(0)
        np.testing.assert_array_equal(
            checkpoint.read_token_embeddings(token_ids), expected.read_token_embeddings(token_ids)
        )
        for name in expected:
            np.testing.assert_array_equal(checkpoint.read_tensor(name), expected.read_tensor(name))
    hub_server.requests.clear()
    assert Checkpoint.find(NAME).directory == downloaded.directory
    assert hub_server.requests == []


@pytest.mark.parametrize("convert_checkpoint", [lambda directory: None, use_shards])
def test_unused_files_are_not_downloaded_read_or_digested(hub_server, directory, without_pytorch, convert_checkpoint):
    convert_checkpoint(directory)
    expected_files, expected_digest = list_files(directory), Checkpoint.find(directory).compute_digest()
    add_unused_weights(directory)
    (directory / "pytorch_model.bin").write_bytes(b"unused")
    (directory / "onnx").mkdir()
    (directory / "onnx" / "tokenizer.json").write_text("{}")
    assert list_files(Checkpoint.find(NAME).directory) == expected_files
    assert Checkpoint.find(directory).read_tensor(WORD_EMBEDDINGS).shape[1] == 32
    assert Checkpoint.find(directory).compute_digest() == expected_digest


@pytest.mark.parametrize(
    ("convert_checkpoint", "name"), [(use_shards, "shard-1.safetensors"), (use_pytorch_file, "pytorch_model.bin")]
)
def test_digest_changes_with_weight_file(directory, convert_checkpoint, name):
    convert_checkpoint(directory)
    original_digest = Checkpoint.find(directory).compute_digest()
    (directory / name).write_bytes(b"changed")
    assert Checkpoint.find(directory).compute_digest() != original_digest


def test_missing_pytorch_error_includes_install_command(hub_server, directory, without_pytorch):
    use_pytorch_file(directory)
    for name in (directory, NAME):
        with pytest.raises(InputError, match=r'pytorch_model.bin needs torch.*pip install "\.\[torch\]"'):
            Checkpoint.find(name).check()
    assert not [path for path in hub_server.requests if path.endswith(".bin")]


def test_read_tensor_rejects_old_pytorch(directory, monkeypatch):
    use_pytorch_file(directory)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1"))
    with pytest.raises(InputError, match=r"torch>=2\.6"):
        Checkpoint.find(directory).read_tensor(WORD_EMBEDDINGS)


def test_check_rejects_pickle_that_calls_function(directory, tmp_path):
    class CreatesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    pop_tensors(directory)
    torch.save({"weight": CreatesDirectory()}, directory / "pytorch_model.bin")
    with pytest.raises(InputError, match="contains non-tensor objects"):
        Checkpoint.find(directory).check()
    assert not (tmp_path / "created").exists()


def test_check_rejects_pickle_in_saved_model(directory):
    use_pytorch_file(directory)
    with pytest.raises(InputError, match="never unpickled"):
        Checkpoint("saved", directory).check()


@pytest.mark.parametrize(
    ("index", "expected_message"),
    [
        ("{", "weight_map"),
        ('{"weight_map": []}', "weight_map"),
        ('{"weight_map": {"a": "../shard-0.safetensors"}}', "same directory"),
        ('{"weight_map": {"a": "shard-0.bin"}}', r"\.safetensors files"),
        ('{"weight_map": {"a": "shard-2.safetensors"}}', "shard-2.safetensors, which is missing"),
    ],
)
def test_check_rejects_invalid_shard_index(directory, index, expected_message):
    use_shards(directory)
    (directory / "model.safetensors.index.json").write_text(index)
    with pytest.raises(InputError, match=expected_message):
        Checkpoint.find(directory).check()


def test_find_downloads_pinned_revision_once(hub_server, monkeypatch):
    assert Checkpoint.find(NAME).revision == NEW_COMMIT
    monkeypatch.setitem(hub.PINNED_REVISIONS, NAME, OLD_COMMIT)
    assert Checkpoint.find(NAME).revision == OLD_COMMIT
    hub_server.requests.clear()
    assert Checkpoint.find(NAME).revision == OLD_COMMIT
    assert hub_server.requests == []


def test_find_falls_back_to_cached_revision_offline(hub_server, monkeypatch, caplog):
    Checkpoint.find(NAME)
    monkeypatch.setitem(hub.PINNED_REVISIONS, NAME, OLD_COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Checkpoint.find(NAME).revision == NEW_COMMIT
    assert f"Using the cached {NEW_COMMIT}" in caplog.text
    with pytest.raises(InputError, match="could not be downloaded"):
        Checkpoint.find("owner/uncached")


def test_find_completes_partial_snapshot(hub_server, directory):
    use_bpe_codes(directory)
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        hf_hub_download(NAME, name)
    assert list_files(Checkpoint.find(NAME).directory) == list_files(directory)


def test_find_retries_transient_hub_failure(hub_server, directory):
    hub_server.listing_failure_count = 1
    assert list_files(Checkpoint.find(NAME).directory) == list_files(directory)
    assert sum("/tree/" in path for path in hub_server.requests) == 2


def test_tokenize_and_length_ratios_match_tokenizer_call(tiny):
    checkpoint, texts = Checkpoint.find(tiny), ["", " ", TEXT, "[SEP] <mask> 😀 മ", " ".join(WORDS * 9)]
    for max_length in (5, 64):
        expected_ids = checkpoint.tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
        expected_lengths = map(len, checkpoint.tokenizer(texts, add_special_tokens=False)["input_ids"])
        # This leaves padding enabled in the shared backend.
        checkpoint.tokenizer(texts, padding=True)
        assert [token_ids.tolist() for token_ids in checkpoint.tokenize(texts, max_length)] == expected_ids
        assert checkpoint.compute_length_ratios(texts, max_length).tolist() == [
            length / (max_length - 2) for length in expected_lengths
        ]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("rows", [[], [7], [0, 1, 2, 3], [9, 3, 4, 5, 5, 4, 0, 1]])
def test_read_token_embeddings_returns_requested_rows(tmp_path, rows, dtype):
    matrix = np.arange(30, dtype=dtype).reshape(10, 3)
    save_file({"a": np.ones(5, dtype), WORD_EMBEDDINGS: matrix}, tmp_path / "model.safetensors")
    actual = Checkpoint.find(tmp_path).read_token_embeddings(np.array(rows, np.int32))
    np.testing.assert_array_equal(actual, matrix[rows].astype(np.float32), strict=True)
