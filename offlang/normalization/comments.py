"""The order of the normalization steps."""

from collections.abc import Callable

from common.text import normalize_text
from offlang.normalization import checks
from offlang.normalization.character_classes import classify_characters
from offlang.normalization.compatibility import fold_styled_letters
from offlang.normalization.dotless_i import replace_dotless_i
from offlang.normalization.handles import separate_handles, separate_urls
from offlang.normalization.homoglyphs import replace_homoglyphs
from offlang.normalization.invisible import remove_invisible_characters
from offlang.normalization.leetspeak import decode_leetspeak
from offlang.normalization.marks import remove_decorative_marks
from offlang.normalization.markup import remove_markup
from offlang.normalization.regional_indicators import decode_regional_indicators
from offlang.normalization.spacing import join_spaced_letters
from offlang.normalization.stretching import shorten_doubled_words, shorten_stretched_letters

# Each step follows its check. Invisible characters delimit regional indicators, and NFC needs a limited mark count.
_STEPS: list[tuple[Callable[[str, str], bool], Callable[[str], str]]] = [
    (lambda text, classes: "<" in text or "[/" in text or "&#" in text, remove_markup),
    (lambda text, classes: "R" in classes, decode_regional_indicators),
    (lambda text, classes: "I" in classes, remove_invisible_characters),
    (lambda text, classes: "S" in classes, fold_styled_letters),
    (checks.has_unusual_marks, remove_decorative_marks),
    (lambda text, classes: True, normalize_text),
    (lambda text, classes: "://" in text, separate_urls),
    (lambda text, classes: "@" in text, separate_handles),
    (checks.has_spaced_letters, join_spaced_letters),
    (checks.has_mixed_scripts, replace_homoglyphs),
    (checks.has_substitutes, decode_leetspeak),
    (checks.has_repetition, lambda text: shorten_stretched_letters(shorten_doubled_words(text))),
    (lambda text, classes: "ı" in text, replace_dotless_i),
]
# One step can expose an obfuscation to an earlier one. The limit keeps the time linear.
_MAX_PASS_COUNT = 8


def normalize_comment(text: str) -> str:
    """Return `normalize_text(text)` without markup, with obfuscations reversed, and a space after each handle and URL.

    The obfuscations are styled letters, invisible characters, decorative marks, look-alike letters, spaced letters,
    digits and symbols for letters, and stretched letters. Case, line breaks and sentence punctuation are preserved.
    The function is idempotent, and takes linear time.
    """
    for _ in range(_MAX_PASS_COUNT):
        previous_text, text = text, _apply_steps(text)
        if text == previous_text:
            break
    return text


def _apply_steps(text: str) -> str:
    checked_text = checks.remove_well_formed_identifiers(text)
    classes = classify_characters(checked_text)
    for is_applicable, apply_step in _STEPS:
        if is_applicable(checked_text, classes) and (changed_text := apply_step(text)) != text:
            text = changed_text
            checked_text = checks.remove_well_formed_identifiers(text)
            classes = classify_characters(checked_text)
    return text
