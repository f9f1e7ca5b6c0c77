"""Sentences from the built-in lexicon of a language."""

import random
from collections.abc import Sequence

from offlang.identity.lexicon import Lexicon, Term
from offlang.identity.sampling import compute_term_weights, sample_by_weight, sample_evenly

# Fractions of the base count. A harmless keyword alone corrects that keyword's weight, where a sentence spreads the
# correction over all its words. The offensive sentences keep a term from becoming evidence of harmlessness, and the
# generic sentences keep "people" level with the terms.
HARMLESS_FRACTION, KEYWORD_FRACTION, GENERIC_FRACTION, OFFENSIVE_FRACTION = 0.6, 0.2, 0.1, 0.14
# Names and insults are additional. They move weight from a shared substring to the n-grams around it.
MAX_NAME_FRACTION, MAX_INSULT_FRACTION, MAX_PHRASE_REPEATS = 0.25, 0.12, 3


def create_template_texts(
    lexicon: Lexicon, texts: Sequence[str], count: int, generator: random.Random
) -> tuple[list[str], list[str]]:
    """Return about `count` texts and some names from `lexicon`, for the training `texts`: (harmless, offensive)."""
    weights = compute_term_weights([lexicon.get_keywords(term) for term in lexicon.terms], texts)

    def sample_terms(fraction: float) -> list[Term]:
        return sample_by_weight(lexicon.terms, weights, round(fraction * count), generator)

    def fill_templates(templates: list[str], terms: list[Term]) -> list[str]:
        return [
            _format_sentence(template, term, generator.choice(lexicon.endings))
            for template, term in zip(sample_evenly(templates, len(terms), generator), terms, strict=True)
        ]

    def sample_at_most(phrases: list[str], fraction: float) -> list[str]:
        return sample_evenly(phrases, min(MAX_PHRASE_REPEATS * len(phrases), round(fraction * count)), generator)

    harmless_texts = [
        *fill_templates(lexicon.harmless_templates, sample_terms(HARMLESS_FRACTION)),
        *fill_templates(lexicon.harmless_templates, [lexicon.generic_term] * round(GENERIC_FRACTION * count)),
        *(lexicon.get_keywords(term)[index % 2] for index, term in enumerate(sample_terms(KEYWORD_FRACTION))),
        *sample_at_most(lexicon.names, MAX_NAME_FRACTION),
    ]
    offensive_texts = [
        *fill_templates(lexicon.offensive_templates, sample_terms(OFFENSIVE_FRACTION)),
        *sample_at_most(lexicon.insults, MAX_INSULT_FRACTION),
    ]
    return harmless_texts, offensive_texts


def _format_sentence(template: str, term: Term, ending: str) -> str:
    sentence = template.format(plural=term.plural, singular=term.singular)
    return sentence[0].upper() + sentence[1:] + ("" if sentence.endswith("?") else ending)
