import json

from offlang.files.columns import find_text_column
from offlang.files.labelled import iter_comments, read_labelled_rows
from offlang.files.reading import open_table
from offlang.files.table import FileOptions


def read_examples(path, **options):
    return [(row.text, row.label) for row in read_labelled_rows(path, FileOptions(**options))]


def read_texts(path, **options):
    with open_table(path, FileOptions(**options)) as table:
        return [text for _, _, text in iter_comments(table, find_text_column(table, FileOptions(**options)))]


def format_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)
