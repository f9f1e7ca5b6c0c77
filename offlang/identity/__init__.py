"""Training examples that keep a model from treating the name of a group as offensive, or as a sign of harmlessness."""

from offlang.identity.examples import create_identity_examples
from offlang.identity.languages import detect_languages
from offlang.identity.lexicon import LANGUAGES
from offlang.identity.terms_file import read_identity_terms, resolve_identity_terms

__all__ = ["LANGUAGES", "create_identity_examples", "detect_languages", "read_identity_terms", "resolve_identity_terms"]
