"""The labels of each sub-task, and the names of its split files."""

VALIDATION = "validation"
# The first label of each sub-task is the negative class. All languages are mapped to these labels for training.
LABELS = {"a": ("NOT", "HOF"), "b": ("NONE", "HATE", "OFFN", "PRFN"), "c": ("NONE", "TIN", "UNT")}


def get_task_labels(dataset: str, task: str) -> tuple[str, ...]:
    """Return the label names that the results of `dataset` use for the sub-task `task`."""
    return ("Not_offensive", "Offensive") if dataset.endswith("-ml") else LABELS[task]


def format_split_name(split: str, task: str) -> str:
    """Return the file stem of `split` with the labels of the sub-task `task`."""
    return split if task == "a" else f"{split}-{task}"
