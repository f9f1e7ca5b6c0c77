"""Removal of characters that are not rendered."""

import regex

from offlang.normalization.graphemes import split_graphemes

# Hangul fillers and the blank Braille pattern have a width, so they can also replace spaces.
_FILLER = regex.compile(r"[\u115f\u1160\u3164\uffa0\u2800]")
_RIGHT_TO_LEFT_OVERRIDE = regex.compile(r"\u202e([^\u202a-\u202e\n\r\x85\u2028\u2029]*+)")
_RIGHT_TO_LEFT_LETTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_INVISIBLE = regex.compile(
    r"""
    (?=[\p{Default_Ignorable_Code_Point}\p{C}\u2800])
    (?:
        (?P<emoji_component>
            (?<=[\p{Extended_Pictographic}\p{So}\p{Sm}\p{Emoji_Modifier}]) [\ufe0e\ufe0f]++
            | (?<=[0-9\#*]) \ufe0f (?=\u20e3)
            | \u200d (?=\p{Extended_Pictographic})
            | (?<=\U0001f3f4) [\U000e0030-\U000e007a]{3,7} \U000e007f
        )
        | [\p{Default_Ignorable_Code_Point}\p{Cs}\u2800]
        | (?<=\p{L}) [\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufff9-\ufffb]++ (?=\p{L})
    )
    """,
    regex.VERBOSE,
)


def remove_invisible_characters(text: str) -> str:
    """Return `text` without default-ignorable characters, except in emoji, and without control characters in words.

    Text that a right-to-left override displays in reverse is returned in the displayed order.
    """
    if "\u202e" in text:
        text = _RIGHT_TO_LEFT_OVERRIDE.sub(_apply_override, text)
    if " " not in text and len(_FILLER.findall(text)) > 1:
        text = _FILLER.sub(" ", text)
    return _INVISIBLE.sub(lambda match: match["emoji_component"] or "", text)


def _apply_override(match: regex.Match) -> str:
    return match[1] if _RIGHT_TO_LEFT_LETTER.search(match[1]) else "".join(reversed(split_graphemes(match[1])))
