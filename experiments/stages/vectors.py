"""The stages that provide word vectors for the six networks. Each writes one file to its output directory."""

from pathlib import Path

from brums.cleaning import tokenize
from brums.settings import SkipGramConfig
from brums.skip_gram import train_skip_gram
from brums.vector_files import read_vec_file, write_vec_file
from brums.vectors import check_vectors_file, get_wikipedia_download, load_vectors
from common.data.datasets import find_file
from common.errors import InputError
from experiments.stages.scoring import load_split


def train_corpus_vectors(output_directory: Path, data: Path, settings: SkipGramConfig) -> None:
    """Train skip-gram vectors with `settings` on the `train` split in the directory `data`."""
    train_skip_gram(_tokenize_split(data, "train"), settings, output_directory / "vectors.bin")


def prepare_wikipedia_vectors(output_directory: Path, data: Path, language: str, data_dir: Path | None) -> None:
    """Apply `prepare_file_vectors` to the Wikipedia vectors of `language`, from `data_dir` or else downloaded."""
    download = get_wikipedia_download(language)
    path = find_file(data_dir, download.name) if data_dir else None
    try:
        path = path or download.fetch()
    except InputError as error:
        hint = f"Put\n  {download.url}\nin {download.cached_path.parent}, or use --vectors corpus."
        raise InputError(f"{error} {hint}") from error
    prepare_file_vectors(output_directory, data, path)


def prepare_file_vectors(output_directory: Path, data: Path, path: Path) -> None:
    """Filter the `.vec` file at `path` to the vocabulary of the splits in `data`, or symlink a `.bin` model.

    Words outside the training split are only looked up at inference: see `load_vectors`.
    """
    check_vectors_file(path)
    if path.suffix.lower() == ".vec":
        training_words, evaluation_words = _collect_words(data, "train"), _collect_words(data, "holdout", "test")
        vectors = read_vec_file(path, training_words, len(evaluation_words), evaluation_words.__contains__)
        write_vec_file(output_directory / "vectors.vec", vectors)
    else:
        load_vectors(path, words=())
        (output_directory / "vectors.bin").symlink_to(path.resolve())


def _collect_words(data: Path, *splits: str) -> set[str]:
    return {word for split in splits for tokens in _tokenize_split(data, split) for word in tokens}


def _tokenize_split(data: Path, split: str) -> list[list[str]]:
    return [tokenize(text) for text in load_split(data, split).texts]
