"""The boundaries of @handles and URLs."""

import regex

# Scripts in which no space separates a name from the next word.
_UNSPACED = r"[\p{L}&&[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_NON_LATIN = r"[\p{L}--\p{Latin}--\p{Greek}--\p{Cyrillic}]"
_ALPHABETIC_NAME = rf"[\w--{_NON_LATIN}]++(?:[.\-][\w--{_NON_LATIN}]++)*+"
_HANDLE_START = r"(?<![\p{L}\p{N}])@"
_MAX_NAME_LENGTH = 32

# A pattern for the spans in which letters and digits do not form words: handles, URLs and email addresses.
IDENTIFIER = rf"""
    {_HANDLE_START} \S++
    | (?i:https?://|(?<!\w)www\.) \S++
    | (?<![\w.+\-]) [\w+\-]++ (?:\.[\w+\-]++)*+ (?: @[\w\-]++\.[a-z]{{2}} | (?<=\w\.[a-z]{{2,6}})/ ) \S*+
"""

_HANDLE = regex.compile(
    rf"""
    (?:{_HANDLE_START}|\G@)  # A handle that follows another one is separated in the same pass.
    (?:
        (?P<name>{_ALPHABETIC_NAME}) (?:@[\w\-]++\.{_ALPHABETIC_NAME})?+
        # The end of such a name is unknown. A run of more than 4 letters is split after the shortest name.
        | (?:{_UNSPACED}\p{{M}}*+){{2}} (?=(?:{_UNSPACED}\p{{M}}*+){{3}})
        | (?P<name>\w++)
    )?+
    (?:['’]s(?!\w))?+
    [\p{{P}}--[@\#]]*+
    (?P<words>(?=(?:(?<=[\p{{L}}\p{{N}}])@)?[^\p{{L}}\s@]*+(?!(?i:https?://))\p{{L}}))?
    """,
    regex.V1 | regex.VERBOSE,
)
_URL = regex.compile(
    rf"""
    (?i:https?://)
    (?:[\w\-]++[.:@](?=\w))*+ (?:[[\w\-]--{_NON_LATIN}]++|\w++)  # The host.
    (?:
        [/?\#]
        (?:
            (?! (?<!=\w{{0,20}}) (?:[,!]|\.\.)[,!.]{{0,8}}+ \p{{L}}{{3,}}+ [.!?]*+ (?!\S) )
            (?! (?<=[a-zA-Z0-9]){_NON_LATIN} )
            [\w\-.~:/?\#\[\]@!$&'()*+,;=%|]
        )*+
    )?+
    [\p{{P}}--[@\#]]*+
    (?P<words>(?=[^\p{{L}}\s@]*+(?!(?i:https?://))\p{{L}}))?
    """,
    regex.V1 | regex.VERBOSE,
)


def separate_handles(text: str) -> str:
    """Return `text` with a space between each @handle and any words that directly follow it.

    A name of more than 32 characters is not a plausible handle, and is separated from its "@".
    """
    return _HANDLE.sub(_separate_handle, text)


def separate_urls(text: str) -> str:
    """Return `text` with a space between each URL and any words that directly follow it."""
    return _URL.sub(_append_space_before_words, text)


def _separate_handle(match: regex.Match) -> str:
    if len(match["name"] or "") > _MAX_NAME_LENGTH:
        return f"@ {match[0][1:]}"
    return _append_space_before_words(match)


def _append_space_before_words(match: regex.Match) -> str:
    return match[0] if match["words"] is None else f"{match[0]} "
