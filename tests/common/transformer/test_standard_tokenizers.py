"""The tokenizers that are built without `transformers`, against `transformers.AutoTokenizer`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import transformers

from common.data.datasets import load_dataset
from common.transformer.checkpoint import Checkpoint
from common.transformer.standard_tokenizers import build_standard_encoder
from tests.support import ROOT, WORDS, get_saved_model_path

TEXTS = [
    "",
    " ",
    "The  Film\twas\nGREAT, idiot!",
    "thé clown 中文 \ufb01lm\u200b\x00 😀 മലയാളം",
    "a [MASK] [SEP]b <mask> c<s> </s><pad> <unk> [mask]",
    " ".join(WORDS * 9),
]
MASK_FLAGS = {"lstrip": True, "rstrip": True, "normalized": True, "single_word": False, "special": True}


def update_json(path, changes):
    path.write_text(json.dumps((json.loads(path.read_text("utf-8")) if path.exists() else {}) | changes))


def assert_matches_transformers(directory, texts=TEXTS):
    encoder, reference = Checkpoint.find(directory).text_encoder, transformers.AutoTokenizer.from_pretrained(directory)
    for max_length in (5, None):
        expected_ids = reference(texts, truncation=bool(max_length), max_length=max_length)["input_ids"]
        assert encoder.encode_texts(texts, max_length) == expected_ids
    assert encoder.vocab_size == len(reference)
    assert sorted(encoder.special_token_ids) == sorted(reference.all_special_ids)
    assert encoder.mask_token_id == reference.mask_token_id
    assert encoder.special_tokens_per_text == reference.num_special_tokens_to_add()


def is_standard(directory):
    checkpoint = Checkpoint.find(directory)
    return build_standard_encoder(checkpoint.tokenizer_contents, checkpoint.raw_config) is not None


@pytest.mark.parametrize(
    ("model_type", "file_name", "changes", "expected_standard"),
    [
        ("bert", "tokenizer_config.json", {}, True),
        ("bert", "tokenizer_config.json", {"do_lower_case": True, "tokenizer_class": "BertTokenizerFast"}, True),
        ("bert", "tokenizer_config.json", {"strip_accents": True, "tokenize_chinese_chars": False}, True),
        ("bert", "tokenizer.json", {"normalizer": {"type": "Lowercase"}, "post_processor": None}, True),
        ("bert", "special_tokens_map.json", {"mask_token": "[MASK]"}, True),
        ("bert", "special_tokens_map.json", {"mask_token": "clown"}, False),
        ("bert", "tokenizer_config.json", {"truncation_side": "left"}, False),
        ("bert", "tokenizer_config.json", {"split_special_tokens": True}, False),
        ("bert", "tokenizer_config.json", {"extra_special_tokens": ["idiot"]}, False),
        ("bert", "added_tokens.json", {"GREAT": 157}, False),
        ("xlm-roberta", "tokenizer_config.json", {}, True),
        ("xlm-roberta", "tokenizer.json", {"pre_tokenizer": {"type": "Whitespace"}}, True),
        ("xlm-roberta", "tokenizer_config.json", {"add_prefix_space": False}, False),
        ("xlm-roberta", "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"}, False),
        ("xlm-roberta", "config.json", {"model_type": "bert"}, False),
    ],
)
def test_encoder_matches_transformers(checkpoints, tmp_path, model_type, file_name, changes, expected_standard):
    directory = shutil.copytree(checkpoints[model_type], tmp_path / "checkpoint")
    update_json(directory / file_name, changes)
    assert is_standard(directory) == expected_standard
    assert_matches_transformers(directory)


@pytest.mark.parametrize(("in_definition", "in_options"), [(True, False), (False, True), (True, True)])
def test_added_token_flags_match_transformers(tiny, tmp_path, in_definition, in_options):
    directory = shutil.copytree(tiny, tmp_path / "checkpoint")
    added_tokens = json.loads((directory / "tokenizer.json").read_text("utf-8"))["added_tokens"]
    added_tokens[-1] |= MASK_FLAGS
    if in_definition:
        update_json(directory / "tokenizer.json", {"added_tokens": added_tokens})
    if in_options:
        decoder = {token.pop("id"): token for token in added_tokens}
        update_json(directory / "tokenizer_config.json", {"added_tokens_decoder": decoder})
    assert is_standard(directory) == in_definition
    assert_matches_transformers(directory)


def test_transformers_tokenizer_loads_after_directory_is_deleted(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("common.transformer.checkpoint._tokenizer_cache", {})
    checkpoint = Checkpoint.find(shutil.copytree(tiny, tmp_path / "checkpoint"))
    checkpoint.check()
    shutil.rmtree(checkpoint.directory)
    assert checkpoint.tokenizer(TEXTS)["input_ids"] == checkpoint.text_encoder.encode_texts(TEXTS, None)


def test_config_without_field_takes_default_of_transformers(tiny, tmp_path):
    directory = shutil.copytree(tiny, tmp_path / "checkpoint")
    config = json.loads(Path(tiny, "config.json").read_text())
    del config["pad_token_id"]
    (directory / "config.json").write_text(json.dumps(config))
    assert Checkpoint.find(directory).config == Checkpoint.find(tiny).config


def test_loading_saved_models_does_not_import_transformers():
    program = "import sys, offlang; list(map(offlang.load, sys.argv[1:])); assert 'transformers' not in sys.modules"
    paths = map(get_saved_model_path, ["bert", "xlmr+ase"])
    subprocess.run([sys.executable, "-c", program, *paths], check=True, cwd=ROOT)


@pytest.mark.slow
@pytest.mark.real_checkpoint
@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"])
def test_real_tokenizer_matches_transformers_on_real_comments(name, real_data):
    datasets = ("hasoc2019-en", "hasoc2019-de", "hasoc2019-hi", "dravidian2020-ml")
    texts = [text for dataset in datasets for text in load_dataset(dataset, real_data)["train"].texts]
    directory = Checkpoint.find(name).directory
    assert is_standard(directory)
    assert_matches_transformers(directory, [*TEXTS, *texts])
