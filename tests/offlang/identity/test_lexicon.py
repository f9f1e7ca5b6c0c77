import re

import pytest

from offlang.identity import LANGUAGES, detect_languages
from offlang.identity.lexicon import Term, load_lexicon


@pytest.mark.parametrize("language", LANGUAGES)
def test_templates_are_distinct_and_have_one_field(language):
    lexicon = load_lexicon(language)
    templates = lexicon.harmless_templates + lexicon.offensive_templates
    assert len(set(templates)) == len(templates)
    for template in templates:
        assert re.fullmatch(r"[^{}\[\]|]*\{(plural|singular)\}[^{}\[\]|]*", template)


@pytest.mark.parametrize("language", LANGUAGES)
def test_terms_are_distinct_and_have_keywords(language):
    lexicon = load_lexicon(language)
    assert len(set(lexicon.terms)) == len(lexicon.terms) >= 40
    assert all(keyword for term in lexicon.terms for keyword in lexicon.get_keywords(term))


@pytest.mark.parametrize("language", LANGUAGES)
def test_templates_are_in_their_language(language):
    lexicon = load_lexicon(language)
    sentences = [template.format(**lexicon.generic_term._asdict()) for template in lexicon.harmless_templates]
    assert list(detect_languages([". ".join(sentences[start::5]) for start in range(5)])) == [language]


def test_get_keywords_removes_generic_words():
    assert load_lexicon("en").get_keywords(Term("deaf people", "a deaf woman")) == ["deaf", "deaf woman"]
