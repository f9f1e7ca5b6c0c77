"""Section 2.2: preprocessing for the fastText networks."""

import regex

from common.text import WORD, remove_handles_and_links

# Each punctuation mark or symbol is a separate token.
_TOKEN = regex.compile(rf"{WORD}|[\p{{P}}\p{{S}}]")


def tokenize(text: str) -> list[str]:
    """Return the lowercased tokens of `text`, without handles and URLs."""
    return _TOKEN.findall(remove_handles_and_links(text).lower())
