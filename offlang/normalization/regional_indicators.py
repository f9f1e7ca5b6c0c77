"""Decoding of regional indicator symbols that spell words instead of flags."""

import string

import regex

_TO_LETTERS = {0x1F1E6 + index: letter for index, letter in enumerate(string.ascii_lowercase)}
_RUN = regex.compile(r"\p{RI}+")
_MIN_LETTER_COUNT = 3
# The regions of Unicode's RGI_Emoji_Flag_Sequence property.
_REGION_CODES = """
    ac ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs bt bv bw by bz ca
    cc cd cf cg ch ci ck cl cm cn co cp cq cr cu cv cw cx cy cz de dg dj dk dm do dz ea ec ee eg eh er es et eu fi fj fk
    fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht hu ic id ie il im in io iq ir is it
    je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr ls lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp
    mq mr ms mt mu mv mw mx my mz na nc ne nf ng ni nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re
    ro rs ru rw sa sb sc sd se sg sh si sj sk sl sm sn so sr ss st sv sx sy sz ta tc td tf tg th tj tk tl tm tn to tr tt
    tv tw tz ua ug um un us uy uz va vc ve vg vi vn vu wf ws xk ye yt za zm zw
"""
_REGIONS = frozenset(_REGION_CODES.split())


def decode_regional_indicators(text: str) -> str:
    """Return `text` with lowercase letters for the regional indicators, if at least 3 of them are not in flags.

    In such a text, a run of distinct flags is also decoded, since a word can consist of region codes.
    """
    runs = [run.translate(_TO_LETTERS) for run in _RUN.findall(text)]
    if sum(len(run) for run in runs if not _is_flag_sequence(run)) < _MIN_LETTER_COUNT:
        return text
    return _RUN.sub(_decode_run, text)


def _decode_run(match: regex.Match) -> str:
    letters = match[0].translate(_TO_LETTERS)
    is_preserved = _is_flag_sequence(letters) and (len(letters) == 2 or _has_repeated_pair(letters))
    return match[0] if is_preserved else letters


def _is_flag_sequence(letters: str) -> bool:
    """Return whether `letters` are region codes. After a repeated code, the last one may be truncated."""
    return _REGIONS.issuperset(_split_pairs(letters)) and (len(letters) % 2 == 0 or _has_repeated_pair(letters))


def _has_repeated_pair(letters: str) -> bool:
    pairs = _split_pairs(letters)
    return len(set(pairs)) < len(pairs)


def _split_pairs(letters: str) -> list[str]:
    return [letters[index : index + 2] for index in range(0, len(letters) - 1, 2)]
