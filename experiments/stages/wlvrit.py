"""The stages of WLV-RIT's transformers.

Each trains with `settings` and `seed` on the `train` split in the directory `data`. Its initial weights are those of
`checkpoint`, or those that an earlier stage wrote to the directory `previous`.
"""

import json
from pathlib import Path
from typing import Any

from common import progress
from common.seeds import derive_seed
from common.training.backend import start_quietly
from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from experiments.stages.scoring import TRAINING_TIME_FRACTION, load_split, predict_splits, save_predictions
from wlvrit.self_ensemble import fit_member
from wlvrit.settings import Selection

# The training summary of each step so far, by step name. Each stage passes it on, and it ends in `results.json`.
_SUMMARIES_FILE = "summaries.json"
_CHECKPOINT_DIRECTORY = "checkpoint"


def train_english(
    output_directory: Path, data: Path, checkpoint: str, settings: FineTuningConfig, selection: Selection, seed: int
) -> None:
    """Fine-tune the source model for transfer learning, validate it as `selection` specifies, and save it."""
    train = load_split(data, "train")
    classifier = _create_classifier(checkpoint, settings)
    member = fit_member(classifier, train.texts, train.labels, 0, selection, derive_seed(seed, "english"))
    member.model.save_checkpoint(output_directory / _CHECKPOINT_DIRECTORY)
    _save_summaries(output_directory, {"english": member.get_summary()})


def run_masked_lm_stage(
    output_directory: Path,
    data: Path,
    checkpoint: str,
    settings: MaskedLMConfig,
    seed: int,
    previous: Path | None = None,
) -> None:
    """Continue masked language modelling on the training texts, and save the checkpoint to `output_directory`."""
    start_quietly()
    from wlvrit.language import adapt_language

    texts, source = load_split(data, "train").texts, _get_initial_checkpoint(checkpoint, previous)
    summary = adapt_language(source, texts, output_directory / _CHECKPOINT_DIRECTORY, settings, derive_seed(seed, "lm"))
    _save_summaries(output_directory, {**_load_summaries(previous), "language_modelling": summary})


def fit_and_predict_member(
    output_directory: Path,
    data: Path,
    checkpoint: str,
    settings: FineTuningConfig,
    selection: Selection,
    label_map: dict[str, str] | None,
    member_index: int,
    seed: int,
    splits: list[str],
    previous: Path | None = None,
    unlabelled: Path | None = None,
) -> None:
    """Fit one member of a `SelfEnsemble`, and save its predictions to `output_directory`.

    Args:
        selection: The validation fraction and the maximum number of attempts.
        label_map: Maps each target label to a label of the checkpoint's classification head, for transfer learning.
        member_index: The member's index in the ensemble, from 0.
        splits: The evaluation splits. They are loaded only after training, which rules out leakage.
        unlabelled: The directory of a `test` split to predict as well.
    """
    classifier = _create_classifier(_get_initial_checkpoint(checkpoint, previous), settings, label_map)
    train = load_split(data, "train")
    with progress.use_span(0, TRAINING_TIME_FRACTION):
        member = fit_member(classifier, train.texts, train.labels, member_index, selection, seed)
    eval_splits = {split: load_split(data, split) for split in splits}
    if unlabelled:
        eval_splits["test"] = load_split(unlabelled, "test")
    summaries = _load_summaries(previous)
    collapsed = member.collapsed or any(summary.get("collapsed") for summary in summaries.values())
    training = {**member.get_summary(), **summaries, "collapsed": collapsed}
    save_predictions(output_directory, {**predict_splits(member.model, train, eval_splits), "training": training})


def _create_classifier(
    checkpoint: str | Path, settings: FineTuningConfig, label_map: dict[str, str] | None = None
) -> Any:
    start_quietly()
    from wlvrit.transformer import WlvritClassifier

    return WlvritClassifier(checkpoint, settings, label_map=label_map)


def _get_initial_checkpoint(checkpoint: str, previous: Path | None) -> str | Path:
    return previous / _CHECKPOINT_DIRECTORY if previous else checkpoint


def _load_summaries(previous: Path | None) -> dict[str, Any]:
    return json.loads((previous / _SUMMARIES_FILE).read_text(encoding="utf-8")) if previous else {}


def _save_summaries(output_directory: Path, summaries: dict[str, Any]) -> None:
    (output_directory / _SUMMARIES_FILE).write_text(json.dumps(summaries), encoding="utf-8")
