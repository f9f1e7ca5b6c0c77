"""Static checks of each experiment's stage graph: its cache key and the keyword arguments of its stages."""

import inspect

import grimp
import pytest

from experiments import brums_2019, leaderboard, wlvrit_2020
from experiments.pipeline import command, provenance
from experiments.pipeline.stage import sort_topologically
from experiments.plans.leaderboard.plan import TOOLKIT_MODULES

ROOT_PACKAGES = ("experiments", "offlang", "brums", "wlvrit", "common")


@pytest.mark.parametrize(
    ("entry_point", "arguments", "other_modules"),
    [
        # `PAPER_ESTIMATORS` imports the estimators of both papers, but an experiment constructs only its own.
        (brums_2019, [], ["wlvrit"]),
        (wlvrit_2020, [], ["brums"]),
        # `offlang.Model` can construct the papers' estimators, and the leaderboard uses only its n-gram method.
        (leaderboard, ["--validate"], [*TOOLKIT_MODULES, "brums", "wlvrit"]),
    ],
)
def test_cache_key_covers_the_imports_of_cached_stages(entry_point, arguments, other_modules):
    experiment = entry_point.EXPERIMENT
    entries = experiment.plan_entries(command.parse_arguments(experiment, ["--demo", *arguments]), 0)
    stage_modules = {
        stage.function.__module__
        for stage in sort_topologically(*(entry.stage for entry in entries))
        if stage.cacheable
    }
    graph = grimp.build_graph(*ROOT_PACKAGES, cache_dir=None)
    covered_modules = [*experiment.packages, *other_modules]
    covered_paths = {path for name in covered_modules for path in provenance.find_source_files(name)}
    assert stage_modules
    for stage_module in stage_modules:
        imported_paths = {
            path for name in graph.find_upstream_modules(stage_module) for path in provenance.find_source_files(name)
        }
        assert imported_paths - covered_paths == set(), stage_module


@pytest.mark.parametrize(
    ("entry_point", "arguments"),
    [(brums_2019, []), (brums_2019, ["--vectors", "wiki"]), (wlvrit_2020, []), (leaderboard, ["--validate"])],
)
def test_stage_settings_and_inputs_match_the_function_signature(entry_point, arguments):
    experiment = entry_point.EXPERIMENT
    entries = experiment.plan_entries(command.parse_arguments(experiment, ["--size", "base", *arguments]), 0)
    for stage in sort_topologically(*(entry.stage for entry in entries)):
        inspect.signature(stage.function).bind("output_directory", **stage.settings, **stage.inputs)
