"""The stage graph of WLV-RIT's transformer models. Models share the stages that they have in common."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

from experiments import data
from experiments.pipeline import estimates
from experiments.pipeline.experiment import (
    Entry,
    check_checkpoint,
    choose_checkpoint,
    get_fine_tuning_fingerprint,
    resolve_checkpoint_path,
)
from experiments.pipeline.stage import Stage
from experiments.plans.wlvrit_rows import HEADLINE_VARIANT, LABELS
from experiments.stages import scoring, wlvrit
from wlvrit import settings
from wlvrit.variants import VOTING, Variant

# The sample has 90 training texts, too few steps for the paper's learning rate. Training thirty full-depth encoders
# on them would take an hour.
DEMO_SETTINGS = {"learning_rate": 3e-4, "layers": 1}
DEMO_EPOCHS = {"english": 6, "lm": 1, "member": 8}


class TransformerPlan:
    """Creates the transformer entries of one seed.

    Args:
        options: The command-line options.
        seed: The run's seed.
        data_stage: The stage that writes the Malayalam splits.
        splits: The evaluation splits.
    """

    def __init__(self, options: Namespace, seed: int, data_stage: Stage, splits: list[str]) -> None:
        self.options = options
        self.seed = seed
        self.data_stage = data_stage
        self.splits = splits
        self._stages: dict[str, Stage] = {}

    def create_entry(self, variant: Variant) -> Entry:
        """Return the entry of `variant`, reusing any stage that an earlier entry created."""
        checkpoint_name, departures = choose_checkpoint(settings.CHECKPOINTS[variant.encoder], self.options)
        dataset, checkpoint = self.data_stage.name, resolve_checkpoint_path(checkpoint_name)
        overrides: dict[str, Any] = {}
        selection = self.options.set.apply("member", settings.Selection(), overrides)
        entry_settings = {"start": checkpoint, "selection": selection, "splits": self.splits, "seed": self.seed}

        inputs = {"data": self.data_stage}
        layer_counts = []
        if variant.transfer:
            english = self._resolve_settings("english", settings.FINE_TUNING, overrides)
            english_selection = self.options.set.apply("english", settings.Selection(), overrides)
            entry_settings |= {"english": english, "english_selection": english_selection}
            layer_counts.append(english.layers)
            inputs["previous"] = self._get_english_stage(variant.encoder, checkpoint, english, english_selection)
        if variant.language_modelling:
            masked_lm = self._resolve_settings("lm", settings.LANGUAGE_MODELLING, overrides)
            entry_settings["language_modelling"] = masked_lm
            layer_counts.append(masked_lm.layers)
            name = f"{dataset} {replace(variant, voting=None).name}, language modelling"
            inputs["previous"] = self._get_training_stage(
                name, wlvrit.run_masked_lm_stage, checkpoint, masked_lm, {}, inputs
            )
        fine_tuning = self._resolve_settings("member", settings.FINE_TUNING, overrides)
        entry_settings["fine_tuning"] = fine_tuning
        layer_counts.append(fine_tuning.layers)

        get_member_stage = partial(self._get_member_stage, variant, checkpoint, fine_tuning, selection, inputs)
        stage = get_member_stage(0)
        if variant.voting:
            member_count = self.options.set.apply("ensemble", settings.EnsembleConfig(), overrides).members
            entry_settings["members"] = member_count
            member_stages = {f"member_{index}": get_member_stage(index) for index in range(member_count)}
            stage_settings = {"voting": VOTING[variant.voting]}
            stage = Stage(f"{dataset} {variant.name}", scoring.aggregate_members, stage_settings, member_stages)
        check_requirements = partial(check_checkpoint, checkpoint, layer_counts, variant.language_modelling)
        setup = {"checkpoint": checkpoint_name}
        return Entry(
            dataset, variant.name, LABELS, stage, entry_settings, setup, departures, overrides, check_requirements
        )

    def _resolve_settings(self, group: str, paper_settings: Any, overrides: dict[str, Any]) -> Any:
        defaults = paper_settings
        if self.options.demo:
            defaults = replace(paper_settings, **DEMO_SETTINGS, epochs=DEMO_EPOCHS[group])
        return self.options.set.apply(group, defaults, overrides)

    def _get_english_stage(self, encoder: str, checkpoint: str, training: Any, selection: settings.Selection) -> Stage:
        dataset = "demo-en" if self.options.demo else "olid"
        inputs = {"data": self._get_data_stage(dataset, data.read_english, dataset)}
        return self._get_training_stage(
            f"{dataset} {encoder}", wlvrit.train_english, checkpoint, training, {"selection": selection}, inputs
        )

    def _get_member_stage(
        self,
        variant: Variant,
        checkpoint: str,
        training: Any,
        selection: settings.Selection,
        inputs: dict[str, Stage],
        index: int,
    ) -> Stage:
        dataset, member_variant = self.data_stage.name, replace(variant, voting=None)
        # Weights are not cached, so these members predict the test set even without --submit.
        if member_variant == replace(HEADLINE_VARIANT, voting=None):
            test_stage = self._get_data_stage(f"{dataset} test comments", data.read_unlabelled, dataset)
            inputs = {**inputs, "unlabelled": test_stage}
        label_map = settings.ENGLISH_LABELS if variant.transfer else None
        extra_settings = {"selection": selection, "label_map": label_map, "member_index": index, "splits": self.splits}
        name = f"{dataset} {member_variant.name}, member {index + 1}"
        return self._get_training_stage(
            name, wlvrit.fit_and_predict_member, checkpoint, training, extra_settings, inputs
        )

    def _get_data_stage(self, name: str, function: Any, dataset: str) -> Stage:
        stage_settings = {"dataset": dataset, "data_dir": self.options.data_dir}
        return self._stages.setdefault(name, Stage(name, function, stage_settings, cacheable=False))

    def _get_training_stage(
        self,
        name: str,
        function: Any,
        checkpoint: str,
        training: Any,
        extra_settings: dict[str, Any],
        inputs: dict[str, Stage],
    ) -> Stage:
        selection = extra_settings.get("selection")
        estimate_cost = partial(
            estimates.estimate_transformer,
            checkpoint,
            training,
            eval_splits=tuple(extra_settings.get("splits", ())),
            validation_fraction=selection.validation_share if selection else 0.0,
        )
        stage = Stage(
            name,
            function,
            {"checkpoint": checkpoint, "settings": training, "seed": self.seed, **extra_settings},
            dict(inputs),
            partial(get_fine_tuning_fingerprint, checkpoint, training),
            estimate_cost=estimate_cost,
        )
        return self._stages.setdefault(name, stage)
