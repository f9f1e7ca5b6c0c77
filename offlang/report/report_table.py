"""A table of strings that renders as Markdown or LaTeX."""

import re
from dataclasses import dataclass, field

Cell = tuple[int, int]  # (row index, column index)

_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
_LATEX_RESIZE_BOX = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


@dataclass(frozen=True)
class ReportTable:
    """A formatted table. Without rows, only its title and notes are rendered.

    Args:
        title: The heading, which may be empty.
        header: Column names.
        rows: Formatted cells.
        notes: Paragraphs below the table.
        text_columns: Number of leading columns that are left-aligned text. The others are right-aligned numbers.
        best_cells: Cells that are bold in LaTeX.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    best_cells: frozenset[Cell] = frozenset()

    def render_markdown(self, heading_level: int = 3) -> str:
        """Return the table as Markdown, with its title as a heading of `heading_level`."""
        alignments = ["---"] * self.text_columns + ["--:"] * (len(self.header) - self.text_columns)
        header, *rows = ([escape_markdown(cell) for cell in row] for row in (self.header, *self.rows))
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignments, *rows)) if rows else ""
        heading = f"{'#' * heading_level} {escape_markdown(self.title)}" if self.title else ""
        return "\n\n".join(filter(None, [heading, table, *map(escape_markdown, self.notes)]))

    def render_latex(self, label_prefix: str = "") -> str:
        """Return a `table` environment, which requires the packages `booktabs` and `graphicx`.

        Its label is `tab:`, `label_prefix` and the words of the title that are outside parentheses.
        """
        if not self.rows:
            return "% " + _escape_latex(" ".join([self.title, *self.notes]))
        cells = [list(map(_escape_latex, row)) for row in self.rows]
        for row_index, column_index in self.best_cells:
            cells[row_index][column_index] = rf"\textbf{{{cells[row_index][column_index]}}}"
        header, *rows = (" & ".join(row) + r" \\" for row in (list(map(_escape_latex, self.header)), *cells))
        column_spec = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        caption = _escape_latex(self.title if self.title.endswith("?") else f"{self.title}.")
        label = "-".join(re.findall("[a-z0-9]+", re.sub(r"\(.*?\)", "", f"{label_prefix} {self.title}").lower()))
        preamble = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}"]
        table = [rf"\begin{{tabular}}{{{column_spec}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        notes = _escape_latex(" ".join(["Bold is our best score.", *self.notes] if self.best_cells else self.notes))
        footer = [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}"] if notes else []
        return "\n".join([*preamble, _LATEX_RESIZE_BOX + "{%", *table, r"\end{tabular}}", *footer, r"\end{table}"])


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown syntax characters escaped."""
    return re.sub(r"([\\`*_~|<>\[\]&$])", r"\\\1", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    # LaTeX would typeset the two hyphens of an option such as --set as an en dash.
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(_LATEX_ESCAPES)))
