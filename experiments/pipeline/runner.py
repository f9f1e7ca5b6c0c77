"""Execution of a stage graph in dependency order, in this process or on workers."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from experiments.pipeline.cache import StageCache, execute_stage
from experiments.pipeline.stage import Stage, StageResult, sort_topologically
from experiments.pipeline.workers import Job, Workers


class Runner:
    """Runs each stage after its inputs, unless its result is cached.

    Args:
        cache: The cache of stage results.
        scratch_directory: Receives the output of stages that are not cacheable. Any workers must be able to read it.
        track_progress: Maps a stage's name to a context manager, which wraps the stage if it runs in this process.

    Attributes:
        results: The result of every stage that has completed or has been loaded from the cache.
    """

    def __init__(
        self,
        cache: StageCache,
        scratch_directory: Path,
        track_progress: Callable[[str], AbstractContextManager[None]] = lambda name: nullcontext(),
    ) -> None:
        self.cache = cache
        self.scratch_directory = scratch_directory
        self.track_progress = track_progress
        self.results: dict[Stage, StageResult] = {}

    def run_stage(self, stage: Stage) -> StageResult:
        """Run `stage` and its inputs in this process, and return its result."""
        for _ in self.run_stages([stage]):
            pass
        return self.results[stage]

    def run_stages(self, stages: Sequence[Stage], workers: Workers | None = None) -> Iterator[Stage]:
        """Yield each of `stages` as soon as it completes. A serial run keeps their order, except that quick ones lead.

        With `workers`, each long stage is offered to them as soon as its inputs are complete.
        """
        graph = sort_topologically(*stages)
        yield from (stage for stage in stages if stage in self.results)
        completed = self._run_on_workers(workers, graph) if workers else self._run_serially(graph)
        yield from (stage for stage in completed if stage in stages)

    def load_cached_results(self, stages: Sequence[Stage]) -> None:
        """For `stages` and their inputs, run those that are not cacheable and look up the others in the cache."""
        for stage in sort_topologically(*stages):
            if not self._is_ready(stage):
                continue
            if not stage.cacheable:
                self._run_in_process(stage)
            elif result := self.cache.find_result(self._compute_key(stage)):
                self.results[stage] = result

    def get_total_seconds(self, stage: Stage) -> float:
        """Return the summed wall time of the completed `stage` and its transitive inputs."""
        return sum(self.results[node].seconds for node in sort_topologically(stage))

    def _run_serially(self, graph: list[Stage]) -> Iterator[Stage]:
        yield from self._run_quick_stages(graph)
        while ready := [stage for stage in graph if self._is_ready(stage)]:
            yield self._run_in_process(ready[0])
            yield from self._run_quick_stages(graph)

    def _run_quick_stages(self, graph: list[Stage]) -> Iterator[Stage]:
        return (self._run_in_process(stage) for stage in graph if not stage.estimate_cost and self._is_ready(stage))

    def _run_in_process(self, stage: Stage) -> Stage:
        inputs = self._get_input_results(stage)
        with self.track_progress(stage.name):
            if stage.cacheable:
                self.results[stage] = self.cache.get_or_create_result(self._compute_key(stage), stage, inputs)
            else:
                output_directory = Path(tempfile.mkdtemp(dir=self.scratch_directory), "output")
                self.results[stage] = execute_stage(stage, inputs, output_directory)
        return stage

    def _run_on_workers(self, workers: Workers, graph: list[Stage]) -> Iterator[Stage]:
        running: list[Stage] = []
        while True:
            yield from self._run_quick_stages(graph)
            ready = [stage for stage in graph if self._is_ready(stage) and stage not in running]
            for stage in workers.select_stages(ready, running):
                workers.submit_job(stage, self._create_job(stage))
                running.append(stage)
            if not running:
                return
            stage, result = workers.wait_for_result()
            running.remove(stage)
            self.results[stage] = result
            yield stage

    def _create_job(self, stage: Stage) -> Job:
        detached_stage = replace(stage, inputs={}, estimate_cost=None)
        inputs = self._get_input_results(stage)
        return Job(detached_stage, inputs, self._compute_key(stage), self.cache.directory, self.cache.packages)

    def _is_ready(self, stage: Stage) -> bool:
        return stage not in self.results and all(source in self.results for source in stage.inputs.values())

    def _get_input_results(self, stage: Stage) -> dict[str, StageResult]:
        return {name: self.results[source] for name, source in stage.inputs.items()}

    def _compute_key(self, stage: Stage) -> str:
        return self.cache.compute_key(stage, self._get_input_results(stage))
