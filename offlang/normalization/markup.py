"""Removal of the HTML and BBCode in which forums store comments."""

import html
import re

_BLOCK_NAMES = "p|br|div|li|ul|ol|blockquote|pre|h[1-6]|hr|table|tr|td|aside|quote|list"
_INLINE_NAMES = "a|b|i|u|s|em|strong|span|font|code|del|ins|sub|sup|small|mark|img|color|size|url|spoiler"
_TAG_NAME = rf"(?:(?P<NAME>{_BLOCK_NAMES})|{_INLINE_NAMES})"
# Only a known name with well-formed attributes is a tag, so "<b you idiot>" and "[quote of the day]" remain text.
MARKUP_PATTERN = re.compile(
    rf"""
    </?{_TAG_NAME.replace("NAME", "html_block")}
        (?:\s{{1,9}}+[\w-]{{1,40}}+=(?:"[^"<>]{{0,2000}}+"|'[^'<>]{{0,2000}}+'|[^\s"'<>]{{1,2000}}+)){{0,30}}+\s?/?>
    | \[/?{_TAG_NAME.replace("NAME", "bbcode_block")}(?:=(?:"[^"\[\]]{{0,200}}+"|[^\s\[\]]{{1,2000}}+))?\]
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CLOSING_TAG = re.compile(rf"[<\[]/{_TAG_NAME}[>\]]|<br ?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-f]{1,6}|\w{2,8});", re.IGNORECASE)


def remove_markup(text: str) -> str:
    """Return `text` without tags, if it has a closing one, and with entities decoded. A block tag becomes a line break.

    Without tags, entities are decoded only if one is numeric, as the tweets of many corpora have a plain `&amp;`.
    """
    if _CLOSING_TAG.search(text):
        text = MARKUP_PATTERN.sub(lambda tag: "\n" if tag["html_block"] or tag["bbcode_block"] else "", text).strip()
    elif "&#" not in text:
        return text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
