"""Preprocessing for the bag-of-words models (section 3.1) and for the transformers (section 3.2)."""

import demoji
import regex

from wlvrit.wordnet import lemmatize_word

_PUNCTUATION = regex.compile(r"[\p{P}[:punct:]]")
# demoji tries thousands of patterns at every character, so it receives only characters that can occur in an emoji.
_EMOJI_CHARACTERS = regex.compile(r"[\p{Extended_Pictographic}\p{Emoji_Component}]+")


def clean_for_counting(text: str, lemmatize: bool = True) -> str:
    """Return `text` lowercased, without punctuation and emoji. With `lemmatize`, English words become lemmas."""
    # Lowercase first, because WordNet has only lowercase entries. The vectorizer would lowercase anyway.
    words = _PUNCTUATION.sub(" ", _replace_emoji(text, describe=False)).lower().split()
    return " ".join(map(lemmatize_word, words) if lemmatize else words)


def describe_emoji(text: str) -> str:
    """Return `text` with each emoji replaced by its English name."""
    return " ".join(_replace_emoji(text, describe=True).split())


def _replace_emoji(text: str, describe: bool) -> str:
    # One pass, longest match first. demoji's replacement iterates in hash order, and may detach a skin tone modifier.
    emoji_names = {} if text.isascii() else demoji.findall(" ".join(_EMOJI_CHARACTERS.findall(text)))
    if not emoji_names:
        return text
    pattern = "|".join(map(regex.escape, sorted(emoji_names, key=len, reverse=True)))
    return regex.sub(
        f"({pattern})[\ufe0e\ufe0f]*", lambda match: f" {emoji_names[match[1]]} " if describe else " ", text
    )
