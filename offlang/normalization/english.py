"""The English word list, which resolves what the form of a text cannot: word boundaries and ambiguous spellings."""

import gzip
from functools import cache
from importlib.metadata import distribution
from itertools import islice

# A shorter run of letters is probably one word, which the word list may lack.
_MIN_LETTER_COUNT = 9
# A run of fewer distinct letters, such as "abababab", is a repetition, and is not worth the slow segmentation.
_MIN_DISTINCT_LETTER_COUNT = 3
# The list is sorted by frequency, and its rarer entries are mostly names and abbreviations.
_MAX_RANK = 55_000
# Many strings of 3 letters are in the list, so only a frequent one is evidence of English.
_MAX_FRAGMENT_RANK = 2_000
# After a one-letter word or an article, a word with this many letters can have any rank, as "moron" has a high one.
_MIN_RARE_WORD_LENGTH, _MAX_RARE_WORD_RANK = 5, 130_000
_LEADING_WORDS = ("an", "a", "i", "u")


def is_english_word(word: str, max_rank: int = _MAX_RANK) -> bool:
    """Return whether `word`, in any case, is among the `max_rank` most frequent English words."""
    return _load_word_ranks(max(max_rank, _MAX_RANK)).get(word.lower(), max_rank) < max_rank


def split_into_words(letters: str) -> list[str]:
    """Return the most probable English words of `letters`, or `[letters]` if they do not appear to be English."""
    if not (letters.isascii() and letters.isalpha()):
        return [letters]
    if words := _split_after_leading_word(letters):
        return words
    if len(letters) < _MIN_LETTER_COUNT or len(set(letters.lower())) < _MIN_DISTINCT_LETTER_COUNT:
        return [letters]
    # The import is lazy, because it takes about 0.2 seconds.
    import wordninja  # type: ignore[import-untyped]

    words = wordninja.split(letters)
    # Text in another language is split into rare or short fragments.
    english_letter_count = sum(
        len(word)
        for word in words
        if len(word) > 2 and is_english_word(word, _MAX_FRAGMENT_RANK if len(word) == 3 else _MAX_RANK)
    )
    return words if english_letter_count >= 0.6 * len(letters) else [letters]


def _split_after_leading_word(letters: str) -> list[str]:
    """Return the two words of `letters` if it is not a word, but one of `_LEADING_WORDS` and a word. Else return []."""
    for leading_word in _LEADING_WORDS:
        word = letters[len(leading_word) :]
        if len(word) < 3 or not letters.lower().startswith(leading_word):
            continue
        max_rank = _MAX_RARE_WORD_RANK if len(word) >= _MIN_RARE_WORD_LENGTH else _MAX_RANK
        is_grammatical = leading_word != "an" or word[0].lower() in "aeiou"
        if is_grammatical and is_english_word(word, max_rank) and not is_english_word(letters, max_rank):
            return [letters[: len(leading_word)], word]
    return []


@cache
def _load_word_ranks(word_count: int) -> dict[str, int]:
    path = distribution("wordninja").locate_file("wordninja/wordninja_words.txt.gz")
    with gzip.open(str(path), "rt", encoding="utf-8") as file:
        return {line.strip(): rank for rank, line in enumerate(islice(file, word_count))}
