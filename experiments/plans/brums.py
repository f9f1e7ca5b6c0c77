"""The stage graph of BRUMS's models."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from brums import settings
from brums.catalogue import NETWORKS
from experiments.pipeline.experiment import (
    Entry,
    check_checkpoint,
    choose_checkpoint,
    get_fine_tuning_fingerprint,
    resolve_checkpoint_path,
)
from experiments.pipeline.stage import Stage

LABELS = ("NOT", "HOF")
SPLITS = ["holdout", "test"]

# The sample has 72 training texts, so it needs more steps and a higher learning rate. Two folds are enough,
# and so is the first block of BERT.
DEMO_FOLDS = settings.CrossValidationConfig(2)
DEMO_NETWORK = {"batch_size": 8, "epochs": 10, "stop_patience": 10}
DEMO_SKIP_GRAM = settings.SkipGramConfig(buckets=20_000)
DEMO_FINE_TUNING = replace(settings.FINE_TUNING, learning_rate=3e-4, batch_size=8, epochs=4, layers=1)


def plan_language(options: Namespace, language: str, seed: int) -> list[Entry]:
    """Return the entries of the models that `options` select, for one `language` and `seed`."""
    from experiments.data import split_hasoc

    dataset = f"demo-{language}" if options.demo else f"hasoc2019-{language}"
    overrides: dict[str, Any] = {}
    holdout = options.set.apply("split", settings.HoldoutConfig(), overrides)
    split_settings = {
        "dataset": dataset,
        "data_dir": options.data_dir,
        "holdout_fraction": holdout.holdout_share,
        "seed": seed,
    }
    data_stage = Stage(dataset, split_hasoc, split_settings, cacheable=False)

    entries = []
    if networks := [name for name in NETWORKS if name in options.models]:
        network_overrides = dict(overrides)
        vectors_stage = _create_vectors_stage(options, language, data_stage, network_overrides)
        entries += [
            _create_network_entry(options, language, name, seed, data_stage, vectors_stage, dict(network_overrides))
            for name in networks
        ]
    if "bert" in options.models:
        entries.append(_create_bert_entry(options, language, seed, data_stage, overrides))
    return entries


def _create_network_entry(
    options: Namespace,
    language: str,
    name: str,
    seed: int,
    data_stage: Stage,
    vectors_stage: Stage,
    overrides: dict[str, Any],
) -> Entry:
    from brums.skip_gram import require_fasttext
    from experiments.pipeline import estimates
    from experiments.stages.scoring import aggregate_folds, fit_and_predict_fold

    dataset, vectors_path = data_stage.name, vectors_stage.settings.get("path")
    training = settings.NetworkTraining(settings.MAX_LENGTHS[language], **(DEMO_NETWORK if options.demo else {}))
    training = options.set.apply("network", training, overrides)
    cross_validation = DEMO_FOLDS if options.demo else settings.CrossValidationConfig()
    fold_count = options.set.apply("network", cross_validation, overrides).folds
    stage_settings = {"method": name, "options": {"settings": training}, "seed": seed, "splits": SPLITS}
    fold_stages = {
        f"fold_{index}": Stage(
            f"{dataset} {name}, fold {index + 1} of {fold_count}",
            fit_and_predict_fold,
            {**stage_settings, "fold_index": index, "fold_count": fold_count},
            {"data": data_stage, "vectors": vectors_stage},
            estimate_cost=partial(estimates.estimate_network_fold, training, fold_count, vectors_path),
        )
        for index in range(fold_count)
    }
    stage = Stage(f"{dataset} {name}", aggregate_folds, {"positive_label": LABELS[1]}, fold_stages)
    entry_settings = {**stage_settings, "folds": fold_count, "skip_gram": vectors_stage.settings.get("settings")}
    setup = {"vectors": options.vectors}
    departures = [] if options.vectors == "wiki" else ["the paper used Wikipedia vectors"]
    check_requirements = require_fasttext if options.vectors == "corpus" else lambda: None
    return Entry(dataset, name, LABELS, stage, entry_settings, setup, departures, overrides, check_requirements)


def _create_bert_entry(
    options: Namespace, language: str, seed: int, data_stage: Stage, overrides: dict[str, Any]
) -> Entry:
    from common.text import remove_handles_and_links
    from experiments.pipeline import estimates
    from experiments.stages.scoring import fit_and_predict

    checkpoint_name, departures = choose_checkpoint(settings.CHECKPOINTS[language], options)
    dataset, checkpoint = data_stage.name, resolve_checkpoint_path(checkpoint_name)
    fine_tuning = options.set.apply("bert", DEMO_FINE_TUNING if options.demo else settings.FINE_TUNING, overrides)
    estimator_options = {"start": checkpoint, "settings": fine_tuning}
    stage_settings = {"method": "bert", "options": estimator_options, "seed": seed, "splits": SPLITS}
    stage = Stage(
        f"{dataset} bert",
        fit_and_predict,
        stage_settings,
        {"data": data_stage},
        partial(get_fine_tuning_fingerprint, checkpoint, fine_tuning),
        estimate_cost=partial(
            estimates.estimate_transformer,
            checkpoint,
            fine_tuning,
            eval_splits=tuple(SPLITS),
            clean_text=remove_handles_and_links,
        ),
    )
    setup = {"checkpoint": checkpoint_name}
    check_requirements = partial(check_checkpoint, checkpoint, [fine_tuning.layers])
    return Entry(dataset, "bert", LABELS, stage, stage_settings, setup, departures, overrides, check_requirements)


def _create_vectors_stage(options: Namespace, language: str, data_stage: Stage, overrides: dict[str, Any]) -> Stage:
    from experiments.pipeline import estimates
    from experiments.stages import vectors

    name, inputs = f"{language} word vectors", {"data": data_stage}
    if options.vectors == "corpus":
        defaults = DEMO_SKIP_GRAM if options.demo else settings.SkipGramConfig()
        skip_gram = options.set.apply("skip_gram", defaults, overrides, shared=False)
        estimate_cost = partial(estimates.estimate_skip_gram, skip_gram)
        return Stage(name, vectors.train_corpus_vectors, {"settings": skip_gram}, inputs, estimate_cost=estimate_cost)
    if options.vectors == "wiki":
        stage_settings = {"language": language, "data_dir": options.data_dir}
        return Stage(name, vectors.prepare_wikipedia_vectors, stage_settings, inputs, cacheable=False)
    path = Path(options.vectors).expanduser()
    return Stage(name, vectors.prepare_file_vectors, {"path": path}, inputs, cacheable=False)
