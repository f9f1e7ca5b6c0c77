"""Recall under character-level perturbations that are used to evade filters."""

import random
import string
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import regex

from common import progress
from common.seeds import DEFAULT_SEED
from offlang.evaluation import predict_flags
from offlang.model.limits import MAX_COMMENT_CHARACTERS
from offlang.model.model import Model
from offlang.normalization import split_graphemes

# Maps a word and a random number generator to the perturbed word.
Perturbation = Callable[[str, random.Random], str]

# The first alternative consumes @handles and URLs, so that they are skipped.
_WORD_PATTERN = regex.compile(r"(?:@|https?://)\S+(*SKIP)(*FAIL)|(?:\p{L}\p{M}*){3,}")
# An invisible separator, a grapheme joiner, a variation selector, a bidi isolate, a Hangul filler and a tag.
_IGNORABLE_CHARACTERS = "\u2063\u034f\ufe0f\u2066\u3164\U000e0078"
_STACKED_MARKS = [chr(code_point) for code_point in range(0x300, 0x334)]


def _build_substitution(letters: str, substitutes: str) -> Perturbation:
    table = str.maketrans(letters, substitutes)
    return lambda word, _: word.translate(table)


def _build_style(name_template: str) -> Perturbation:
    """Return a perturbation that replaces each ASCII letter with the character that `name_template` names, if any."""
    table = {}
    for letter in string.ascii_letters:
        with suppress(KeyError):
            name = name_template.format(case="CAPITAL" if letter.isupper() else "SMALL", letter=letter.upper())
            table[letter] = unicodedata.lookup(name)
    return _build_substitution("".join(table), "".join(table.values()))


def _build_separation(separators: str) -> Perturbation:
    """Return a perturbation that inserts one of `separators`, chosen per word, between the graphemes."""
    return lambda word, generator: generator.choice(separators).join(split_graphemes(word))


def _strike_through(word: str, _: random.Random) -> str:
    return "".join(f"{grapheme}\u0336" for grapheme in split_graphemes(word))


def _stack_marks(word: str, generator: random.Random) -> str:
    return "".join(
        grapheme + "".join(generator.choices(_STACKED_MARKS, k=generator.randint(1, 4)))
        for grapheme in split_graphemes(word)
    )


def _stretch_letter(word: str, generator: random.Random) -> str:
    """Return `word` with the last character of one random grapheme repeated 2 to 5 more times."""
    graphemes = split_graphemes(word)
    index = generator.randrange(len(graphemes))
    graphemes[index] += graphemes[index][-1] * generator.randint(2, 5)
    return "".join(graphemes)


PERTURBATIONS: dict[str, Perturbation] = {
    "spacing": _build_separation(" "),
    "digits for letters": _build_substitution("aeiostAEIOST", "431057431057"),
    "look-alike letters": _build_substitution("aceiopxyABCEHKMOPTX", "асеіорхуАВСЕНКМОРТХ"),
    "zero-width characters": _build_separation("\u200b"),
    "other invisible characters": _build_separation(_IGNORABLE_CHARACTERS),
    "bold letters": _build_style("MATHEMATICAL BOLD {case} {letter}"),
    "Fraktur letters": _build_style("MATHEMATICAL BOLD FRAKTUR {case} {letter}"),
    "full-width letters": _build_style("FULLWIDTH LATIN {case} LETTER {letter}"),
    "circled letters": _build_style("CIRCLED LATIN {case} LETTER {letter}"),
    "squared letters": _build_style("NEGATIVE SQUARED LATIN CAPITAL LETTER {letter}"),
    "small capitals": _build_style("LATIN LETTER SMALL CAPITAL {letter}"),
    "regional indicators": _build_style("REGIONAL INDICATOR SYMBOL LETTER {letter}"),
    "strike-through": _strike_through,
    "stacked marks": _stack_marks,
    "punctuation between letters": _build_separation(".-_*"),
    "symbols for letters": _build_substitution("aisAIS", "@!$@!$"),
    "stretched letters": _stretch_letter,
}


def perturb_text(text: str, name: str, seed: int = DEFAULT_SEED) -> str:
    """Return `text` with the perturbation `name` applied to every word of at least three letters (the worst case).

    The result depends only on the arguments, so it is independent of the other rows of a file.
    """
    generator = random.Random(f"{seed} {text}".encode(errors="surrogatepass"))
    return _WORD_PATTERN.sub(lambda match: PERTURBATIONS[name](match[0], generator), text)[:MAX_COMMENT_CHARACTERS]


def compute_perturbed_recall(model: Model, positive_texts: list[str]) -> dict[str, Any]:
    """Return the `disguises` section of an audit: the recall of `model` on `positive_texts`, per perturbation.

    Each perturbation is measured only on the texts that it changes, since some apply only to Latin letters.
    """
    step_count = len(PERTURBATIONS) + 1
    with progress.use_span(0, 1 / step_count):
        is_flagged = predict_flags(model, positive_texts)
    results: dict[str, Any] = {}
    for step, name in enumerate(PERTURBATIONS, 1):
        perturbed_texts = {
            index: perturbed_text
            for index, text in enumerate(positive_texts)
            if (perturbed_text := perturb_text(text, name)) != text
        }
        results[name] = {"n": len(perturbed_texts), "recall": None, "disguised_recall": None, "lost": None}
        if perturbed_texts:
            recall = float(is_flagged[list(perturbed_texts)].mean())
            with progress.use_span(step / step_count, (step + 1) / step_count):
                perturbed_recall = float(predict_flags(model, list(perturbed_texts.values())).mean())
            results[name] |= {"recall": recall, "disguised_recall": perturbed_recall, "lost": recall - perturbed_recall}
    return {"n": len(positive_texts), "seen": int(np.sum(model.has_seen(positive_texts))), "kinds": results}
