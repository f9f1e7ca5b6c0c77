"""WordNet, through NLTK, for lemmatizing English words."""

import atexit
import os
import shutil
import tempfile
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path

import nltk
from nltk.corpus.util import LazyCorpusLoader
from nltk.stem import WordNetLemmatizer

from common.cache import get_cache_directory
from common.data.downloads import Download
from common.errors import InputError

_NLTK_DATA_COMMIT = "550b6625bcef1f2abff2ff770a5a0d272c9c6b2a"
WORDNET = Download(
    f"https://raw.githubusercontent.com/nltk/nltk_data/{_NLTK_DATA_COMMIT}/packages/corpora/wordnet.zip",
    "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59",
    "wordnet",
    "WordNet 3.0 (Princeton University; WordNet licence).",
)


@lru_cache(maxsize=100_000)
def lemmatize_word(word: str) -> str:
    """Return the noun lemma of the lowercase `word`, or `word` if it has none. Call `require_wordnet` first."""
    return WordNetLemmatizer().lemmatize(word)


def require_wordnet(data_dir: Path | None = None) -> None:
    """Load WordNet from NLTK's data path, `data_dir/nltk_data` or the cache, and download it if none has it."""
    if not _is_loaded():
        _load_corpus(_find_corpus(data_dir) or _download_corpus())


def _is_loaded() -> bool:
    return not isinstance(nltk.corpus.wordnet, LazyCorpusLoader)


def _find_corpus(data_dir: Path | None) -> Path | None:
    """Return the path of a user-installed corpus, a directory or a zip archive, or None."""
    directories = [*nltk.data.path, *(parent / "nltk_data" for parent in (data_dir, get_cache_directory()) if parent)]
    paths = (Path(directory, "corpora", name) for directory in directories for name in ("wordnet", "wordnet.zip"))
    return next(filter(os.path.exists, paths), None)


def _download_corpus() -> Path:
    try:
        return WORDNET.fetch()
    except InputError as error:
        raise InputError(
            f"WordNet is missing. {error} Put\n  {WORDNET.url}\nin {get_cache_directory() / 'nltk_data' / 'corpora'}, "
            "or skip lemmatisation with --no-lemmatise."
        ) from error


def _load_corpus(source: Path) -> None:
    """Load a private temporary copy of `source`, which contains only plain text.

    NLTK rejects every group-writable file and directory, which under umask 002 is every one that the user creates.
    """
    data_directory = Path(tempfile.mkdtemp(prefix="offlang-wordnet-"))
    atexit.register(shutil.rmtree, data_directory, ignore_errors=True)
    try:
        if source.is_dir():
            shutil.copytree(source, data_directory / "corpora" / "wordnet")
        else:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(data_directory / "corpora")
        for path in data_directory.rglob("*"):
            path.chmod(0o700)
        nltk.data.path.insert(0, str(data_directory))
        nltk.corpus.wordnet.ensure_loaded()
    except (OSError, LookupError, zipfile.BadZipFile, zlib.error) as error:
        # NLTK's LookupError is a page of instructions for its own downloader.
        reason = "it has no wordnet directory" if isinstance(error, LookupError) else error
        raise InputError(
            f"WordNet cannot be read from {source} ({reason}). Replace it with\n  {WORDNET.url}\n"
            "or skip lemmatisation with --no-lemmatise."
        ) from error
