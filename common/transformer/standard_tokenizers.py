"""The standard tokenizers of BERT and XLM-R, built without `transformers`, which takes seconds to import and build one.

`transformers` takes only the vocabulary, the added tokens and the character map from `tokenizer.json`, and the other
components from the tokenizer's class. So does this module, and it declines any option that it does not implement.
"""

import base64
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

from common.transformer.tokenization import TextEncoder, encode_with_backend

# Keys of tokenizer_config.json that `TextEncoder` does not depend on, or that are read separately.
_IGNORED_OPTIONS = {
    "backend", "clean_up_tokenization_spaces", "is_local", "local_files_only", "max_len", "model_max_length",
    "name_or_path", "tokenizer_class",
}  # fmt: skip
_BERT_DEFAULTS = {"do_lower_case": True, "strip_accents": None, "tokenize_chinese_chars": True}


class _Family(NamedTuple):
    """A tokenizer class of `transformers`.

    `build_tokenizer` takes the contents of `tokenizer.json` and the options, and may read `variable_options` from them.
    Every other option must have its value in `special_tokens` or `fixed_options`.
    """

    class_name: str
    build_tokenizer: Callable[[dict[str, Any], dict[str, Any]], Any]
    special_tokens: dict[str, str]
    fixed_options: dict[str, Any]
    variable_options: set[str]


def build_standard_encoder(contents: Mapping[str, bytes], config: Mapping[str, Any]) -> TextEncoder | None:
    """Return an encoder with the token ids of `transformers.AutoTokenizer`, or None if the tokenizer is not standard.

    Args:
        contents: The tokenizer's files by name.
        config: The contents of the checkpoint's `config.json`.
    """
    family = _FAMILIES.get(config["model_type"])
    if not family or "tokenizer.json" not in contents or "added_tokens.json" in contents:
        return None
    definition = json.loads(contents["tokenizer.json"])
    added_tokens = {str(token.pop("id")): token for token in definition["added_tokens"]}
    options, token_map = (
        json.loads(contents.get(name, "{}")) for name in ("tokenizer_config.json", "special_tokens_map.json")
    )
    expected_options = {**family.special_tokens, **family.fixed_options, "added_tokens_decoder": added_tokens}
    class_names = {source.get("tokenizer_class") for source in (config, options)}
    is_standard = (
        class_names <= {None, family.class_name, f"{family.class_name}Fast"}
        and token_map.items() <= family.special_tokens.items()
        and all(
            name in _IGNORED_OPTIONS | family.variable_options or (name, value) in expected_options.items()
            for name, value in options.items()
        )
        and {(token["content"], token["special"]) for token in added_tokens.values()}
        == {(content, True) for content in family.special_tokens.values()}
        and (definition.get("truncation") or {}).get("direction", "Right") == "Right"
    )
    if not is_standard:
        return None

    tokenizer = family.build_tokenizer(definition, options)
    tokenizer.add_tokens([AddedToken(**added_tokens[token_id]) for token_id in sorted(added_tokens, key=int)])
    token_ids = {name: tokenizer.token_to_id(content) for name, content in family.special_tokens.items()}
    first, last = ((family.special_tokens[name], token_ids[name]) for name in ("cls_token", "sep_token"))
    tokenizer.post_processor = processors.BertProcessing(last, first)
    return TextEncoder(
        partial(encode_with_backend, tokenizer, "right"),
        max(tokenizer.get_vocab_size(with_added_tokens=False), max(token_ids.values()) + 1),
        sorted(set(token_ids.values())),
        token_ids["mask_token"],
        tokenizer.num_special_tokens_to_add(False),
    )


def _build_bert_tokenizer(definition: dict[str, Any], options: dict[str, Any]) -> Any:
    options = _BERT_DEFAULTS | options
    tokenizer = Tokenizer(models.WordPiece(definition["model"]["vocab"], unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=options["tokenize_chinese_chars"],
        strip_accents=options["strip_accents"],
        lowercase=options["do_lower_case"],
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _build_xlm_roberta_tokenizer(definition: dict[str, Any], _: dict[str, Any]) -> Any:
    tokenizer = Tokenizer(models.Unigram(list(map(tuple, definition["model"]["vocab"])), unk_id=3))
    normalizer = definition.get("normalizer") or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("type") == "Precompiled":
            tokenizer.normalizer = normalizers.Precompiled(base64.b64decode(step["precompiled_charsmap"]))
            break
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    return tokenizer


_FAMILIES = {
    "bert": _Family(
        "BertTokenizer",
        _build_bert_tokenizer,
        {f"{name}_token": f"[{name.upper()}]" for name in ("cls", "sep", "unk", "pad", "mask")},
        {"do_basic_tokenize": True, "never_split": None, "extra_special_tokens": {}},
        set(_BERT_DEFAULTS),
    ),
    "xlm-roberta": _Family(
        "XLMRobertaTokenizer",
        _build_xlm_roberta_tokenizer,
        {"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>"}
        | {f"{name}_token": f"<{name}>" for name in ("unk", "pad", "mask")},
        {"add_prefix_space": True, "sp_model_kwargs": {}, "extra_special_tokens": {}},
        set(),
    ),
}
