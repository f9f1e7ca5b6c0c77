"""The stage graph of the leaderboard's models. Models share the stages that they have in common."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

from common.text import remove_handles_and_links
from common.transformer.settings import FineTuningConfig
from experiments.pipeline import estimates, provenance
from experiments.pipeline.experiment import (
    Entry,
    check_checkpoint,
    get_fine_tuning_fingerprint,
    resolve_checkpoint_path,
)
from experiments.pipeline.stage import Stage
from experiments.plans.leaderboard.rows import (
    ABLATION_CONFIGS,
    AUXILIARY_DATASETS,
    DATASET_TASKS,
    JOINT,
    JOINT_WITH_AUXILIARY,
    PRETRAINED,
)
from experiments.stages.leaderboard import data, members, predictions
from experiments.stages.leaderboard.tasks import VALIDATION, get_task_labels
from offlang import best
from offlang.methods.ngram import NgramConfig
from offlang.methods.registry import DEFAULT_METHOD
from offlang.model.serialized_names import serialize_settings
from wlvrit.settings import CHECKPOINTS

# The sample has about 75 training texts per language.
DEMO_SETTINGS: dict[str, Any] = {"learning_rate": 3e-4, "layers": 1, "batch_size": 8, "epochs": 4}
TOOLKIT_MODULES = ("offlang", "experiments.stages.leaderboard")
# Stages are deduplicated by name, so these must differ.
_FINE_TUNING_NAMES = {
    PRETRAINED: "fine-tuning",
    JOINT: "target fine-tuning without auxiliary data",
    JOINT_WITH_AUXILIARY: "target fine-tuning",
}


class LeaderboardPlan:
    """Creates the entries for the command-line `options` and one `seed`."""

    def __init__(self, options: Namespace, seed: int) -> None:
        self.options = options
        self.seed = seed
        self.checkpoint = options.checkpoint or CHECKPOINTS["xlmr"]["paper" if options.size == "paper" else "base"]
        self._stages: dict[str, Stage] = {}

    def create_entry(self, dataset: str, task: str, model: str) -> Entry:
        """Return the entry of `model` on `dataset` and `task`, reusing any stage that an earlier entry created."""
        overrides: dict[str, Any] = {}
        blend = self.options.set.apply("blend", best.BlendConfig(), overrides)
        ngram = self.options.set.apply(DEFAULT_METHOD, NgramConfig(), overrides, shared=False)
        data_stage, labels = self._get_data_stage(dataset, blend), get_task_labels(dataset, task)
        splits = [VALIDATION] if self.options.validate else [VALIDATION, *data_stage.settings["test_splits"]]
        stage_name = f"{data_stage.name} {task.upper()} {model}"
        stage_settings: dict[str, Any] = {"task": task, "label_names": labels, "splits": splits}
        entry_settings: dict[str, Any] = {"blend": blend, "ngram": ngram, "splits": splits, "seed": self.seed}

        if model == DEFAULT_METHOD or ABLATION_CONFIGS[model].transformer_weight is not None:
            overrides.pop("blend.share", None)
        if model == DEFAULT_METHOD:
            stage = Stage(
                stage_name,
                predictions.predict_with_default_method,
                {**stage_settings, "settings": serialize_settings(ngram), "seed": self.seed},
                {"data": data_stage},
                _compute_toolkit_fingerprint,
                estimate_cost=estimates.estimate_ngrams,
            )
            setup = {"n-grams": "of characters and words"}
            return Entry(data_stage.name, model, labels, stage, entry_settings, setup, overrides=overrides, task=task)

        ablation = entry_settings["ingredients"] = ABLATION_CONFIGS[model]
        ngram_stage = self._get_or_create_stage(
            f"{data_stage.name} n-grams",
            members.predict_with_ngrams,
            {"tasks": data_stage.settings["tasks"], "settings": ngram, "seed": self.seed, "splits": splits},
            {"data": data_stage},
            _compute_toolkit_fingerprint,
            estimate_cost=estimates.estimate_ngrams,
        )
        inputs = {"data": data_stage, "ngrams": ngram_stage}
        checkpoint = resolve_checkpoint_path(self.checkpoint)
        for initialization in ablation.initializations:
            encoder_stage = self._get_encoder_stage(data_stage, initialization, entry_settings, overrides)
            fine_tuning = encoder_stage.settings["settings"]
            inputs[initialization] = self._get_or_create_stage(
                f"{encoder_stage.name}, inference on {data_stage.name}",
                members.predict_with_encoder,
                {"max_length": fine_tuning.max_length, "splits": splits},
                {"data": data_stage, "encoder": encoder_stage},
                estimate_cost=partial(estimates.estimate_transformer_inference, checkpoint, fine_tuning, splits),
            )
        stage_settings["transformer_weight"] = (
            blend.share if ablation.transformer_weight is None else ablation.transformer_weight
        )
        stage_settings["use_expected_f1"] = ablation.use_expected_f1
        stage = Stage(stage_name, predictions.predict_with_blend, stage_settings, inputs, _compute_toolkit_fingerprint)
        layer_counts = [entry_settings[group].layers for group in ("joint", "transformer") if group in entry_settings]
        check_requirements = partial(check_checkpoint, checkpoint, layer_counts)
        setup = {"checkpoint": self.checkpoint}
        return Entry(
            data_stage.name, model, labels, stage, entry_settings, setup, [], overrides, check_requirements, task
        )

    def _get_encoder_stage(
        self, data_stage: Stage, initialization: str, entry_settings: dict[str, Any], overrides: dict[str, Any]
    ) -> Stage:
        """Return one transformer's final training stage, and add its settings to `entry_settings` and `overrides`."""
        ablation, joint_stage, auxiliary = entry_settings["ingredients"], None, None
        if initialization == JOINT_WITH_AUXILIARY:
            auxiliary = self.options.set.apply("further", best.AuxiliaryDataConfig(), overrides)
            entry_settings["further"] = auxiliary
        if initialization != PRETRAINED:
            entry_settings["joint"] = self._resolve_settings("joint", best.JOINT_TRAINING, overrides)
            pooled_stage = self._get_pooled_data_stage(entry_settings["blend"], auxiliary)
            joint_stage = self._get_training_stage(pooled_stage, entry_settings["joint"], "fine-tuning")
            if not ablation.fine_tune_on_target:
                return joint_stage
        fine_tuning = self._resolve_settings("transformer", best.FINE_TUNING, overrides)
        if ablation.double_epochs:
            fine_tuning = replace(fine_tuning, epochs=2 * fine_tuning.epochs)
        entry_settings["transformer"] = fine_tuning
        return self._get_training_stage(data_stage, fine_tuning, _FINE_TUNING_NAMES[initialization], joint_stage)

    def _resolve_settings(self, group: str, defaults: FineTuningConfig, overrides: dict[str, Any]) -> FineTuningConfig:
        if self.options.demo:
            defaults = replace(defaults, **DEMO_SETTINGS)
        return self.options.set.apply(group, defaults, overrides)

    def _get_data_stage(self, dataset: str, blend: best.BlendConfig) -> Stage:
        tasks, test_splits = DATASET_TASKS[dataset]
        if self.options.demo:
            dataset, tasks, test_splits = f"demo-{dataset[-2:]}", "a", test_splits[:1]
        stage_settings = {
            "dataset": dataset,
            "tasks": tasks,
            "test_splits": test_splits,
            "settings": blend,
            "seed": self.seed,
            "data_dir": self.options.data_dir,
        }
        return self._get_or_create_stage(dataset, data.split_dataset, stage_settings, cacheable=False)

    def _get_pooled_data_stage(self, blend: best.BlendConfig, auxiliary: best.AuxiliaryDataConfig | None) -> Stage:
        """Pool all four languages regardless of --datasets, so that a result does not depend on that option."""
        sources = [self._get_data_stage(dataset, blend) for dataset in DATASET_TASKS]
        name = "multilingual"
        if auxiliary and auxiliary.rows and not self.options.demo:
            sampling = {"data_dir": self.options.data_dir, "max_examples": auxiliary.rows, "seed": self.seed}
            sources += [
                self._get_or_create_stage(
                    dataset, data.read_auxiliary_data, {"dataset": dataset, **sampling}, cacheable=False
                )
                for dataset in AUXILIARY_DATASETS
            ]
            name += " + auxiliary"
        inputs = {source.name: source for source in sources}
        return self._get_or_create_stage(name, data.pool_datasets, {}, inputs, cacheable=False)

    def _get_training_stage(
        self, data_stage: Stage, settings: FineTuningConfig, step_name: str, previous: Stage | None = None
    ) -> Stage:
        checkpoint = resolve_checkpoint_path(self.checkpoint)
        tasks = data_stage.settings.get("tasks", "a" if self.options.demo else "abc")
        return self._get_or_create_stage(
            f"{data_stage.name}, {settings.epochs}-epoch {step_name}",
            members.train_encoder,
            {"tasks": tasks, "checkpoint": checkpoint, "settings": settings, "seed": self.seed},
            {"data": data_stage, **({"previous": previous} if previous else {})},
            partial(get_fine_tuning_fingerprint, checkpoint, settings),
            estimate_cost=partial(
                estimates.estimate_transformer, checkpoint, settings, clean_text=remove_handles_and_links
            ),
        )

    def _get_or_create_stage(self, name: str, *args: Any, **kwargs: Any) -> Stage:
        return self._stages.setdefault(name, Stage(name, *args, **kwargs))


def _compute_toolkit_fingerprint() -> list[Any]:
    """The n-gram and blend stages depend on `offlang`. The encoder stages do not, so they stay cached if it changes."""
    return provenance.compute_software_key(TOOLKIT_MODULES)
