"""A Hugging Face checkpoint directory: its config, its tokenizer and its tensors."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np

from common.digests import digest_files
from common.errors import InputError
from common.transformer.architecture import BERT_HEADS, ROBERTA_HEADS, EncoderConfig, HeadNames
from common.transformer.checkpoint_files import CONFIG_FILE, find_tokenizer_files, find_weight_files
from common.transformer.pytorch_file import PyTorchFile, require_pytorch
from common.transformer.standard_tokenizers import build_standard_encoder
from common.transformer.tensors import TensorFile
from common.transformer.tokenization import TextEncoder, create_text_encoder
from common.validation import require_type

# The supported model types, and the prefix of their class names in `transformers`.
CLASS_PREFIXES = {"bert": "Bert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta"}
WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
# XLM-R's tokenizer takes a second to build, and every checkpoint derived from it has the same one.
_tokenizer_cache: dict[str, Any] = {}
_TOKENIZER_CACHE_SIZE = 2


class Checkpoint:
    """A directory with an encoder, its tokenizer and any heads. Create one with `Checkpoint.find`.

    Args:
        name: The name used in error messages.
        directory: The directory of the files.
        allow_pickle: Whether `pytorch_model.bin` may be read. `find` allows it; loading a saved offlang model does not.
    """

    def __init__(self, name: str, directory: Path, allow_pickle: bool = False) -> None:
        self.name = name
        self.directory = directory
        self.allow_pickle = allow_pickle

    @classmethod
    def find(cls, name: str | Path) -> Self:
        """Return the checkpoint for `name`: a directory, or a Hub model id, which is downloaded on first use."""
        from common.transformer.hub import download_checkpoint

        require_type("start", name, str, Path)
        directory = Path(name) if Path(name).is_dir() else download_checkpoint(str(name))
        return cls(str(name), directory, allow_pickle=True)

    def check(self) -> None:
        """Raise `InputError` if the config, the tokenizer or the weights are invalid or inconsistent."""
        config = self.config
        if WORD_EMBEDDINGS not in self._tensor_index:
            raise self._build_error("it has no model.safetensors that contains an encoder")
        block_indices = {name.split(".")[2] for name in self._tensor_index if name.startswith("encoder.layer.")}
        file, stored_name = self._tensor_index[WORD_EMBEDDINGS]
        actual_sizes = [len(block_indices), *file.get_shape(stored_name)]
        expected_sizes = [config.num_hidden_layers, config.vocab_size, config.hidden_size]
        if actual_sizes != expected_sizes:
            raise self._build_error(
                f"num_hidden_layers, vocab_size and hidden_size in its config.json, {expected_sizes}, "
                f"do not match its weights, {actual_sizes}"
            )
        if not len(self.text_encoder.special_token_ids) < self.text_encoder.vocab_size <= config.vocab_size:
            raise self._build_error(
                "its tokenizer files are missing or belong to another model "
                f"({self.text_encoder.vocab_size} tokens for vocab_size={config.vocab_size})"
            )

    @property
    def revision(self) -> str | None:
        """The Hub commit of a downloaded model, or None for a local directory."""
        return self.directory.name if self.directory.parent.name == "snapshots" else None

    @property
    def tokenizer_files(self) -> set[Path]:
        return find_tokenizer_files(self.directory)

    @cached_property
    def tokenizer_contents(self) -> dict[str, bytes]:
        """The tokenizer's files by name, as first read. The directory may have moved or changed when they are saved."""
        return {path.name: path.read_bytes() for path in sorted(self.tokenizer_files)}

    def compute_digest(self) -> str:
        """Return a content hash of the config, tokenizer and weight files."""
        paths = (self.directory / CONFIG_FILE, *self.tokenizer_files, *find_weight_files(self.directory))
        file_stats = {path: path.stat() for path in paths if path.exists()}
        return _compute_cached_digest(
            frozenset((path, stat.st_size, stat.st_ctime_ns) for path, stat in file_stats.items())
        )

    @cached_property
    def raw_config(self) -> dict[str, Any]:
        try:
            raw_config = json.loads((self.directory / CONFIG_FILE).read_text(encoding="utf-8"))
            raw_config["model_type"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._build_error("its config.json is missing or invalid") from error
        return raw_config

    @cached_property
    def config(self) -> EncoderConfig:
        raw_config = self.raw_config
        model_type = raw_config["model_type"]
        if model_type not in CLASS_PREFIXES:
            raise self._build_error(f"its model_type must be one of {tuple(CLASS_PREFIXES)}, not {model_type!r}")
        for key, supported in {"hidden_act": "gelu", "position_embedding_type": "absolute"}.items():
            if raw_config.get(key, supported) != supported:
                raise self._build_error(f"its {key} must be {supported!r}, not {raw_config[key]!r}")
        field_types = get_type_hints(EncoderConfig)
        if all(type(raw_config.get(name)) is field_type for name, field_type in field_types.items()):
            return EncoderConfig(**{name: raw_config[name] for name in field_types})
        # `transformers` supplies the defaults and validates the other types, but takes seconds to import.
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(self.directory, trust_remote_code=False)
        return EncoderConfig(**{name: getattr(config, name) for name in field_types})

    @cached_property
    def text_encoder(self) -> TextEncoder:
        """The tokenizer that training and inference use. A standard one is built without `transformers`."""

        def build_encoder() -> TextEncoder:
            encoder = build_standard_encoder(self.tokenizer_contents, self.raw_config)
            return encoder or create_text_encoder(self._load_transformers_tokenizer())

        return self._get_cached_tokenizer("encoder", build_encoder)

    @cached_property
    def tokenizer(self) -> Any:
        """The `transformers` tokenizer, which has the token ids of `text_encoder`."""
        return self._get_cached_tokenizer("transformers", self._load_transformers_tokenizer)

    def _get_cached_tokenizer(self, kind: str, build_tokenizer: Callable[[], Any]) -> Any:
        # Reading the config first rejects unsupported model types before their tokenizer class is resolved.
        cache_key = f"{kind} {self.config.model_type} {self.raw_config.get('tokenizer_class')}"
        for name, content in self.tokenizer_contents.items():
            cache_key += f" {name} {hashlib.sha256(content).hexdigest()}"
        if cache_key not in _tokenizer_cache:
            if len(_tokenizer_cache) == _TOKENIZER_CACHE_SIZE:
                _tokenizer_cache.clear()
            try:
                _tokenizer_cache[cache_key] = build_tokenizer()
            except Exception as error:  # The tokenizers library raises plain Exception.
                raise self._build_error("its tokenizer files cannot be read") from error
        return _tokenizer_cache[cache_key]

    def _load_transformers_tokenizer(self) -> Any:
        """Load a copy of the files as first read, since `directory` may have been deleted or replaced."""
        from transformers import AutoTokenizer

        with tempfile.TemporaryDirectory() as directory:
            for name, content in {**self.tokenizer_contents, CONFIG_FILE: json.dumps(self.raw_config).encode()}.items():
                Path(directory, name).write_bytes(content)
            return AutoTokenizer.from_pretrained(directory, trust_remote_code=False)

    def resolve_block_count(self, layers: int | None) -> int:
        """Return the number of encoder blocks to keep: `layers`, or all of them if it is None."""
        block_count = self.config.num_hidden_layers
        if layers and layers > block_count:
            raise InputError(
                f"`layers` must be at most {block_count}, the num_hidden_layers of {self.name}. Received: {layers}"
            )
        return layers or block_count

    def resolve_max_length(self, max_length: int) -> int:
        """Return `max_length`, capped at the number of position embeddings."""
        return min(max_length, self.config.max_length)

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[np.ndarray]:
        """Return the token ids of each of `texts`, with special tokens, truncated to `max_length`."""
        encoded = self.text_encoder.encode_texts(texts, self.resolve_max_length(max_length))
        return [np.array(token_ids, dtype=np.int32) for token_ids in encoded]

    def compute_length_ratios(self, texts: list[str], max_length: int) -> np.ndarray:
        """Return the untruncated length of each of `texts` divided by `max_length`, both without special tokens."""
        lengths = np.array(list(map(len, self.text_encoder.encode_texts(texts, None))))
        special_token_count = self.text_encoder.special_tokens_per_text
        return (lengths - special_token_count) / (self.resolve_max_length(max_length) - special_token_count)

    @property
    def head_names(self) -> HeadNames:
        return BERT_HEADS if self.config.model_type == "bert" else ROBERTA_HEADS

    @property
    def labels(self) -> list[str]:
        """The label of each output of the classification head, in order. Empty if there is no such head."""
        bias_name = f"{self.head_names.output}.bias"
        if bias_name not in self:
            return []
        id_to_label = self.raw_config.get("id2label") or {}
        return [id_to_label.get(str(index), f"LABEL_{index}") for index in range(len(self.read_tensor(bias_name)))]

    def check_masked_lm_head(self) -> None:
        """Raise `InputError` unless the checkpoint has a masked-LM head that is tied to the token embeddings."""
        if self.head_names.masked_lm_bias not in self:
            raise self._build_error("masked language modelling needs a masked-LM head, and it has none")
        if not self.raw_config.get("tie_word_embeddings", True):
            raise self._build_error("masked language modelling needs a masked-LM head with tie_word_embeddings=true")

    def __contains__(self, name: str) -> bool:
        return name in self._tensor_index

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensor_index)

    def read_tensor(self, name: str) -> np.ndarray:
        """Return the tensor `name` as float32. `name` omits the `bert.` or `roberta.` prefix."""
        if name not in self:
            raise self._build_error(f"it lacks the tensor {name}")
        file, stored_name = self._tensor_index[name]
        return file.read_tensor(stored_name)

    def read_token_embeddings(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the rows `token_ids` of the embedding matrix as float32, without reading the others."""
        file, stored_name = self._tensor_index[WORD_EMBEDDINGS]
        return file.read_rows(stored_name, token_ids)

    @cached_property
    def _tensor_index(self) -> dict[str, tuple[TensorFile | PyTorchFile, str]]:
        index = {}
        for file in map(self._open_weight_file, find_weight_files(self.directory)):
            for stored_name in file.get_names():
                name = re.sub(r"^(bert|roberta)\.", "", stored_name)
                # Older BERT files use TensorFlow's names for layer-norm weights.
                name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
                index[name] = file, stored_name
        return index

    def _open_weight_file(self, path: Path) -> TensorFile | PyTorchFile:
        if not path.is_file():
            raise self._build_error(f"its index names the shard {path.name}, which is missing")
        is_pickle = path.suffix == ".bin"
        if is_pickle:
            if not self.allow_pickle:
                raise self._build_error("it has no model.safetensors, and a saved model is never unpickled")
            require_pytorch(self.name)
        try:
            return PyTorchFile(path) if is_pickle else TensorFile(path)
        except MemoryError:
            raise
        except Exception as error:  # Unpickling a corrupt file can raise any type.
            raise self._build_error(f"{path} is corrupt or contains non-tensor objects; download it again") from error

    def _build_error(self, reason: str) -> InputError:
        return InputError(f"The checkpoint {self.name} cannot be used: {reason}.")


@lru_cache
def _compute_cached_digest(files: frozenset[tuple[Path, int, int]]) -> str:
    """Hash the (path, size, ctime) entries in `files`. The weights are read again only if one of those changes."""
    return digest_files(path for path, *_ in files)
