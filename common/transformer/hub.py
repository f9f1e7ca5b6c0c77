"""Downloading checkpoints from the Hugging Face Hub. Its client retries transient failures."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

from huggingface_hub import constants, errors, get_cached_repo_tree, snapshot_download

from common.errors import InputError
from common.transformer.checkpoint_files import (
    CONFIG_FILE,
    PYTORCH_FILES,
    SAFETENSORS_FILES,
    TOKENIZER_PATTERNS,
    find_weight_files,
)
from common.transformer.pytorch_file import require_pytorch

# The revisions used for the recorded results. Any other model is downloaded from its main branch.
PINNED_REVISIONS = {
    "google-bert/bert-base-cased": "cd5ef92a9fb2f889e972770a36d4ed042daf221e",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "FacebookAI/xlm-roberta-large": "c23d21b0620b635a76227c604d44e43a9f0ee389",
}
# The client waits for a connection with `epoll`, which raises an `OverflowError` for a timeout above 24 days.
MAX_TIMEOUT_SECONDS = 24 * 60 * 60

logger = logging.getLogger("offlang")


def download_checkpoint(name: str) -> Path:
    """Return the snapshot directory of the Hub model `name`.

    A complete cached snapshot is used without a request, so reruns get the same revision.
    """
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    revision = PINNED_REVISIONS.get(name)
    try:
        return _find_cached_snapshot(name, revision) or _fetch_snapshot(name, revision)
    except InputError:
        raise
    except Exception as error:  # The Hub client propagates the errors of whichever HTTP library it uses.
        if revision and (directory := _find_cached_snapshot(name, None)):
            logger.warning("Could not download %s at revision %s. Using the cached %s.", name, revision, directory.name)
            return directory
        if isinstance(error, errors.HFValidationError | errors.RepositoryNotFoundError):
            raise InputError(
                f"The checkpoint {name} is neither a directory nor a public Hugging Face model."
            ) from error
        raise InputError(
            f"The checkpoint {name} is not a directory, is not in {constants.HF_HUB_CACHE}, and could not be "
            f"downloaded from Hugging Face ({type(error).__name__}). Check the name and the connection."
        ) from error


def _find_cached_snapshot(name: str, revision: str | None) -> Path | None:
    with suppress(errors.LocalEntryNotFoundError, errors.CachedRepoTreeNotFoundError):
        directory = _fetch_snapshot(name, revision, local_files_only=True)
        if not (directory / "tokenizer.json").exists():
            # Another program may have fetched only some files. The client detects that only with a cached listing.
            get_cached_repo_tree(name, revision=directory.name)
        weight_files = find_weight_files(directory)
        if weight_files and all(path.exists() for path in (directory / CONFIG_FILE, *weight_files)):
            return directory
    return None


def _fetch_snapshot(name: str, revision: str | None, local_files_only: bool = False) -> Path:
    """Fetch the config, the tokenizer and the weights in the first format that the repository has."""
    # The client's `*` matches `/` too, and subdirectories hold exports for other runtimes.
    fetch = partial(snapshot_download, name, ignore_patterns="*/*", local_files_only=local_files_only)
    for file_name in (*SAFETENSORS_FILES, *PYTORCH_FILES):
        if file_name in PYTORCH_FILES and not local_files_only:
            require_pytorch(name)
        directory = Path(fetch(revision=revision, allow_patterns=[CONFIG_FILE, *TOKENIZER_PATTERNS, file_name]))
        revision = directory.name
        if (directory / file_name).exists():
            break
    if missing_shards := [path.name for path in find_weight_files(directory) if not path.exists()]:
        fetch(revision=revision, allow_patterns=missing_shards)
    return directory
