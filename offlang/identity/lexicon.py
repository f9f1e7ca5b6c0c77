"""The built-in identity terms and sentence templates: one model-written TOML file per language, in `data/`.

A term is written `plural|singular`, each in the one grammatical case that all templates of its language use. A
template has one `{plural}` or `{singular}` field, and `[a|b]` expands to one template per alternative.
"""

import itertools
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

LANGUAGES = ("en", "de", "ar", "es", "fr", "hi", "it", "nl", "pl", "pt", "zh")


class Term(NamedTuple):
    """The noun phrases for a group, and for one of its members."""

    plural: str
    singular: str


@dataclass(frozen=True)
class Lexicon:
    """The identity terms and templates of one language.

    Attributes:
        terms: The identity terms.
        generic_term: The term that names no group, such as "people".
        generic_words: The words of `terms` that name no group, such as articles.
        endings: The sentence-final punctuation, which is sampled independently of the label.
        harmless_templates: Neutral and positive sentences, and objections to abuse.
        offensive_templates: Insults and threats.
        names: Names of people and places that contain an offensive substring. It may be empty.
        insults: Insults that contain the same substrings, so that `names` do not make those harmless.
    """

    terms: list[Term]
    generic_term: Term
    generic_words: list[str]
    endings: list[str]
    harmless_templates: list[str]
    offensive_templates: list[str]
    names: list[str]
    insults: list[str]

    def get_keywords(self, term: Term) -> list[str]:
        """Return both forms of `term` without `generic_words`, such as "deaf" for "a deaf person"."""
        return [" ".join(word for word in form.split() if word not in self.generic_words) for form in term]


@cache
def load_lexicon(language: str) -> Lexicon:
    """Return the lexicon of `language`, which must be in `LANGUAGES`."""
    data = tomllib.loads((files("offlang.identity") / "data" / f"{language}.toml").read_text(encoding="utf-8"))
    return Lexicon(
        terms=[Term(*term.split("|")) for category in data["terms"].values() for term in category],
        generic_term=Term(*data["generic_term"].split("|")),
        generic_words=data["generic_words"],
        endings=data["endings"],
        harmless_templates=_expand_alternatives(data["harmless"]),
        offensive_templates=_expand_alternatives(data["offensive"]),
        names=data.get("names", []),
        insults=data.get("insults", []),
    )


def _expand_alternatives(patterns: list[str]) -> list[str]:
    return [
        "".join(parts)
        for pattern in patterns
        for parts in itertools.product(*(segment.split("|") for segment in re.split(r"[\[\]]", pattern)))
    ]
