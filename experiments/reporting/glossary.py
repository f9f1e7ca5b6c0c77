"""Definitions of the abbreviations in model names, splits and class labels, and the names of languages."""

from collections.abc import Iterable, Sequence

from experiments.reporting.published import get_dataset_task
from experiments.reporting.results import ResultRecord

LANGUAGES = {"en": "English", "de": "German", "hi": "Hindi", "ml": "Malayalam"}
_DEFINITIONS = {
    "mbert": "multilingual BERT",
    "xlmr": "XLM-RoBERTa",
    "tl": "transfer learning from English",
    "mse": "a majority-vote self-ensemble",
    "ase": "a probability-averaging self-ensemble",
    "lm": "masked language modelling before fine-tuning",
    "holdout": "the part of the training set that is held out for evaluation",
    "validation": "the part of the training set that is held out for model selection",
    "dev": "the official development set",
    "dev-unseen": "dev without the comments that are also in the training set",
    "B": "the sub-task of classifying the type of offence",
    "C": "the sub-task of classifying whether the offence has a target",
    "HOF": "hateful or offensive",
    "NOT": "neither hateful nor offensive",
    "NONE": "not offensive",
    "HATE": "hate speech",
    "OFFN": "offensive",
    "PRFN": "profane",
    "TIN": "a targeted insult",
    "UNT": "untargeted",
}


def define_terms(terms: Iterable[str]) -> list[str]:
    """Return one note that defines the known `terms`, or no note. A model name is split at each `+`."""
    used_terms = {token for term in terms for token in term.split("+")}
    definitions = [f"{term} is {definition}" for term, definition in _DEFINITIONS.items() if term in used_terms]
    return ["; ".join(definitions) + "."] if definitions else []


def collect_terms(records: Sequence[ResultRecord]) -> set[str]:
    """Return the terms in the model names, splits and sub-tasks of `records`."""
    return {
        term for record in records for term in (*record["model"].split("+"), record["split"], record["task"].upper())
    }


def get_language(record: ResultRecord) -> str:
    """Return the language of `record`, or the data set's name if its suffix is not in `LANGUAGES`."""
    dataset: str = record["dataset"]
    return LANGUAGES.get(dataset.rpartition("-")[2], dataset)


def get_data_name(record: ResultRecord) -> str:
    """Return the language of `record`, with the sub-task unless that is A, such as `German B`."""
    return get_dataset_task(record).replace(record["dataset"], get_language(record))


def get_dataset_title(record: ResultRecord) -> str:
    """Return the language and the data set identifier of `record`, such as `German, hasoc2019-de B`."""
    return (
        get_dataset_task(record)
        if get_language(record) == record["dataset"]
        else f"{get_language(record)}, {get_dataset_task(record)}"
    )
