"""A node of an experiment's stage graph, its estimated cost, and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Threads of one process share memory bandwidth and wait for each other: n threads give a speed-up of n ** this.
THREAD_SCALING_EXPONENT = 0.85


@dataclass(frozen=True)
class Cost:
    """A stage's estimated use of this machine.

    Attributes:
        serial_seconds: Time that more threads do not shorten.
        parallel_seconds: Time on one thread of the work that threads share.
        memory_bytes: Peak resident memory of the process that runs the stage.
        import_seconds: Time that a new worker process needs before it can start the stage.
        warmup_seconds: Time that only the first such stage in a process takes, such as XLA compilation.
        min_thread_count: Threads that the stage starts whatever its limit is.
    """

    serial_seconds: float = 0.0
    parallel_seconds: float = 0.0
    memory_bytes: float = 0.0
    import_seconds: float = 0.0
    warmup_seconds: float = 0.0
    min_thread_count: int = 1

    def get_seconds(self, thread_count: int) -> float:
        """Return the wall time on `thread_count` threads, in a process that has already run a similar stage."""
        return self.serial_seconds + self.parallel_seconds / thread_count**THREAD_SCALING_EXPONENT


@dataclass(frozen=True, eq=False)
class Stage:
    """A call of `function(output_directory, **settings, **inputs)`, which writes its result to `output_directory`.

    Attributes:
        name: The label in progress bars, dry runs and error messages.
        function: A module-level function, so that it can be pickled for a worker.
        settings: Keyword arguments of `function`: JSON values or dataclasses, if the stage is cacheable.
        inputs: Upstream stages by parameter name. `function` receives their output directories.
        get_fingerprint: Returns JSON values for any other dependency of the result. They join the cache key.
        cacheable: If False, the stage executes in every run, as one that reads the user's files must. The cache keys
            of downstream stages include the digest of its output.
        estimate_cost: Maps the directory of the input `data` to a `Cost`. A stage without it counts as quick, and is
            never sent to a worker.
    """

    name: str
    function: Callable[..., None]
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, "Stage"] = field(default_factory=dict)
    get_fingerprint: Callable[[], Any] | None = None
    cacheable: bool = True
    estimate_cost: Callable[[Path], Cost] | None = None


@dataclass(frozen=True)
class StageResult:
    """A stage's output directory and its digest, with the wall time and provenance of the original execution."""

    directory: Path
    digest: str
    seconds: float
    provenance: dict[str, Any]
    from_cache: bool = False


def sort_topologically(*stages: Stage) -> list[Stage]:
    """Return `stages` and their transitive inputs without duplicates, each after its own inputs."""
    return list(
        dict.fromkeys(node for stage in stages for node in (*sort_topologically(*stage.inputs.values()), stage))
    )
