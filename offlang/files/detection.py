"""Detection of a file's format, and refusal of the formats that have no reader."""

import re
import zipfile

from common.errors import InputError
from offlang.files.fasttext_format import is_fasttext
from offlang.files.source import Source
from offlang.files.table import FORMATS_HINT, FileOptions

_EXTRACT_HINT = "Extract it first."
_EXPORT_HINT = "Export its comments in another format."
_XLSX_HINT = "Save it as xlsx, without a password."

# (pattern at the start of the content, description, hint). No pattern matches the start of a plausible comment.
_BINARY_SIGNATURES = (
    (rb"\xd0\xcf\x11\xe0", "an xls workbook, a doc document or a password-protected xlsx workbook", _XLSX_HINT),
    (rb"\x1f\x8b", "a gzip file inside a gzip file", _EXTRACT_HINT),
    (rb"BZh[1-9]1AY&SY", "a bzip2 file", _EXTRACT_HINT),
    (rb"\xfd7zXZ\0", "an xz file", _EXTRACT_HINT),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard (zst) file", _EXTRACT_HINT),
    (rb"\x04\x22\x4d\x18", "an LZ4 file", _EXTRACT_HINT),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _EXTRACT_HINT),
    (rb"Rar!\x1a\x07", "a RAR archive", _EXTRACT_HINT),
    (rb"PK\x05\x06", "an empty zip archive", _EXPORT_HINT),
    (rb".{257}ustar(\0| +\0)", "a tar archive", _EXTRACT_HINT),
    (rb"%PDF-\d", "a PDF document", _EXPORT_HINT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT_HINT),
    (rb".{8}DUCK.\0", "a DuckDB database", _EXPORT_HINT),
    (rb"\0\x01\0\0Standard (Jet|ACE)", "an Access database", _EXPORT_HINT),
    (rb"ARROW1\0|\xff\xff\xff\xff", "an Arrow (Feather) file", _EXPORT_HINT),
    (rb"Obj\x01", "an Avro file", _EXPORT_HINT),
    (rb"ORC[\0-\x08\x11]", "an ORC file", _EXPORT_HINT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT_HINT),
    (rb"\x93NUMPY", "a NumPy array", _EXPORT_HINT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT_HINT),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _EXPORT_HINT),
    (rb"<stata_dta>", "a Stata file", _EXPORT_HINT),
    (rb"(RD[AX][23]\n)?X\n\0\0\0", "an R data file", _EXPORT_HINT),
    (rb"\x89PNG", "a PNG image", _EXPORT_HINT),
    (rb"\xff\xd8\xff", "a JPEG image", _EXPORT_HINT),
    (rb"GIF8[79]a.{0,9}\0", "a GIF image", _EXPORT_HINT),
)
# By the name of a member that identifies the format.
_ZIP_FORMATS = {
    "xl/workbook.bin": ("an xlsb workbook", _XLSX_HINT),
    "word/document.xml": ("a Word document (docx)", _EXPORT_HINT),
    "ppt/presentation.xml": ("a PowerPoint presentation (pptx)", _EXPORT_HINT),
    "Index/Document.iwa": ("an Apple Numbers or Pages document", _EXPORT_HINT),
}
# By the content of the `mimetype` member.
_ZIP_MEDIA_TYPES = {
    b"application/vnd.oasis.opendocument.spreadsheet": ("an OpenDocument spreadsheet (ods)", _XLSX_HINT),
    b"application/vnd.oasis.opendocument.text": ("an OpenDocument text (odt)", _EXPORT_HINT),
    b"application/epub+zip": ("an EPUB book", _EXPORT_HINT),
}
# (description, extensions, pattern at the start of the text). `--format` overrides these, as they may match comments.
_TEXT_SIGNATURES = (
    (
        "an HTML document",
        (".html", ".htm"),
        r"(?i)(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(!doctype html|(html|head|body|meta|table)\b[^>]*>\s*<)",
    ),
    (
        "an XML document",
        (".xml",),
        # Without a declaration: a root element alone on its line, or with a repeated child element.
        r"<\?xml\s|<!DOCTYPE\s|<!--[^>]*>\s*<|<[\w:.-]+(\s[^>]*)?>([ \r]*\n\s*<\w|<([\w:.-]+)[\s>].*</\3><\3[\s>])",
    ),
    ("an ARFF file", (".arff",), r"(?i)(%.*\n\s*)*@relation\s.*\n\s*(%.*\n\s*)*@attribute\s"),
    ("an RTF document", (".rtf",), r"\{\\rtf"),
    (
        "an SQL dump",
        (".sql",),
        r"-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL|PRAGMA \w+=|BEGIN TRANSACTION;|CREATE TABLE [^\n(]+\(",
    ),
    ("a YAML document", (".yaml", ".yml"), r"%YAML |(---\s+)?- \w+: .*\n  \w+: "),
    ("a TOML document", (".toml",), r"\[\[\w+\]\]\s+\w+ = "),
    ("an email file (mbox or eml)", (".mbox", ".eml"), r"From \S+ .* \d{4}\r?\n[\w-]+: "),
    ("a subtitle file (SRT or WebVTT)", (".srt", ".vtt"), r"WEBVTT\s|1\s+[\d:,]+ --> "),
    ("a CoNLL file", (".conll", ".conllu"), r"# (sent_id|newdoc id) = "),
    ("a JavaScript file", (".js",), r"window\.[\w.]+ = \["),
    ("a Git LFS pointer", (), r"version https://git-lfs"),
)
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# An object, an array of strings, an array of arrays, or a whole array of numbers.
_JSON_START_PATTERN = re.compile(
    rf'(\[\s*)*+\{{\s*{_JSON_STRING}\s*:|\[\s*{_JSON_STRING}\s*(,|\]\s*\Z)|\[\s*\[\s*({_JSON_STRING}|[\d.-]+)\s*[,\]]\s*["\d,-]'
    r"|\[[\d\s,.-]*+\]\s*\Z"
)


def detect_format(source: Source, options: FileOptions) -> str | None:
    """Return `options.format`, or else the format of `source`. `None` is a delimited table or plain text.

    Raises:
        InputError: If `source` is empty, or has a recognized format that is not supported.
    """
    head = source.read_head()
    if not head:
        raise InputError(f"{source.name} is empty.")
    for binary_pattern, description, hint in _BINARY_SIGNATURES:
        if re.match(binary_pattern, head, re.DOTALL):
            raise _build_format_error(source, description, hint)
    if head.startswith(b"PK\x03\x04"):
        _require_xlsx(source)
        return options.format or "xlsx"
    if options.format:
        return options.format
    if head.startswith(b"PAR1") and (b"\0" in head or source.extension_format == "parquet"):
        return "parquet"

    with source.open_text() as file:
        text = file.read(len(head)).removeprefix("\ufeff").lstrip()
    if source.extension_format == "jsonl":
        return "json" if text.startswith("[") else "jsonl"
    if source.extension_format == "json" or _JSON_START_PATTERN.match(text):
        return "json"
    has_table_options = options.delimiter or options.quoting or options.header is not None
    if not has_table_options and is_fasttext(text):
        return "fasttext"
    _reject_text_formats(source, text)
    return None


def _reject_text_formats(source: Source, text: str) -> None:
    descriptions = [description for description, _, pattern in _TEXT_SIGNATURES if re.match(pattern, text)]
    descriptions += [description for description, extensions, _ in _TEXT_SIGNATURES if source.extension in extensions]
    if descriptions:
        raise _build_format_error(source, descriptions[0], f"{_EXPORT_HINT} If it is misdetected, set --format.")


def _require_xlsx(source: Source) -> None:
    """Raise `InputError` if the zip file `source` is not an xlsx workbook."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            member_names, media_type = set(archive.namelist()), b""
            if "mimetype" in member_names:
                with archive.open("mimetype") as member:
                    media_type = member.read(100).strip()
    except Exception as error:  # zipfile propagates the exceptions of each decompressor.
        raise InputError(f"{source.name} is corrupt: it is an incomplete zip or xlsx file ({error}).") from error
    matches = [match for member_name, match in _ZIP_FORMATS.items() if member_name in member_names]
    if matches or "[Content_Types].xml" not in member_names:
        default = matches[0] if matches else ("a zip archive", _EXTRACT_HINT)
        raise _build_format_error(source, *_ZIP_MEDIA_TYPES.get(media_type, default))


def _build_format_error(source: Source, description: str, hint: str) -> InputError:
    return InputError(f"{source.name} is {description}, which is not supported. {hint} {FORMATS_HINT}")
