"""CSV files as people and spreadsheets save them."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from sparring.games.routing.instances import MAX_POINTS
from sparring.solver.columns import Columns, as_id, id_column, is_surely_id, meaning, named_columns
from sparring.solver.numerals import decimal_mark, is_numeral, read_numeral
from sparring.solver.problem import Fault, Problem, check_size, from_points, quoted

_DELIMITERS = ";\t|, "
# Rows in which the delimiter and the header are looked for.
_HEAD = 60
_MISSING = re.compile(r"[-+]?(nan|inf)|#?n/?a|null|none|#\w+/?0?[!?]", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def numerals(self) -> int:
        return sum(map(is_numeral, self.cells))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_data(self) -> bool:
        return bool(self.numerals) or any(map(_MISSING.fullmatch, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_table(text: str) -> Problem:
    delimiter = max(_DELIMITERS, key=lambda each: _fitness(text, each))
    header, rows = _header_and_body(
        list(itertools.islice(_rows(text, delimiter), MAX_POINTS + _HEAD))
    )
    check_size(len(rows))
    _check_widths(header, rows)
    columns = (header and named_columns(header.cells, header.line)) or _guess(header, rows)
    id_at = _id_column(header, rows, columns)
    for row in rows[-1:]:
        if any(re.fullmatch(r"(grand )?total:?|sum(me)?:?", cell.lower()) for cell in row.cells):
            raise Fault(row.line, "this looks like a row of totals. Remove it.")
    cells = [(row.line, row.cell(column)) for row in rows for column in columns.pair]
    mark = decimal_mark(cells, delimiter)

    def number(row: _Row, column: int) -> float:
        if (value := read_numeral(row.cell(column), mark)) is None:
            name = quoted(header.cell(column)) if header else column + 1
            what = f"{quoted(row.cell(column))} in column {name} is not a number."
            raise Fault(row.line, what if row.cell(column) else f"column {name} is empty.")
        return value

    pairs = [[number(row, column) for column in columns.pair] for row in rows]
    ids = None if id_at is None else [as_id(row.cell(id_at)) for row in rows]
    return from_points(ids, pairs, columns.rule, [row.line for row in rows])


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    lines = (_uncommented(line, delimiter) for line in io.StringIO(text))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            swallowed = (part for cell in cells for part in cell.split("\n")[1:])
            if any(_Row(0, part.split(delimiter)).numerals >= 2 for part in swallowed):
                raise Fault(line, "a quote opens here, and takes in the rows below.")
            row = _Row(line, [cell.strip() for cell in cells])
            if row.filled and not (row.cells[0].startswith("#") and row.filled == 1):
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise Fault(line, f"this is not CSV ({error}).") from None


def _uncommented(line: str, delimiter: str) -> str:
    if re.match(r"# +[^\s,;|]", line):
        # NumPy writes its header as a comment.
        found = [meaning(name) for name in line[2:].split(delimiter)]
        is_header = {"x", "y"} <= set(found) or {"latitude", "longitude"} <= set(found)
        line = line[2:] if is_header else "\n"
    return line.strip() + "\n" if delimiter == " " else line


def _fitness(text: str, delimiter: str) -> tuple[int, bool, int]:
    """First, the rows in which this delimiter finds two numbers."""
    rows: list[_Row] = []
    with contextlib.suppress(Fault):
        rows.extend(itertools.islice(_rows(text, delimiter), _HEAD))
    rows = [row for row in rows if row.numerals >= 2]
    return len(rows), delimiter not in ", ", sum(row.numerals - row.filled for row in rows)


def _header_and_body(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """Rows above the header, or above the first point, are a title."""
    wordy = [index for index, row in enumerate(rows[:_HEAD]) if row.filled > 1 and not row.is_data]
    if named := [index for index in wordy if named_columns(rows[index].cells, rows[index].line)]:
        # A title can happen to look like a header, but then no point lies between the two.
        at = max(i for i in named if not any(row.is_data for row in rows[named[0] : i]))
        return rows[at], [row for row in rows[at + 1 :] if row.cells != rows[at].cells]
    first = next((index for index, row in enumerate(rows) if row.numerals >= 2), None)
    if first is None:
        raise Fault(None, "no row has two coordinates. It must be TSPLIB, CSV or JSON.")
    width = len(rows[first].cells)
    if above := [index for index in wordy if index < first and len(rows[index].cells) == width]:
        return rows[above[-1]], rows[above[-1] + 1 :]
    # A row with a gap or a slip is a point too, and must not pass for a title.
    while first and rows[first - 1].is_data and len(rows[first - 1].cells) == width:
        first -= 1
    whole = (isinstance(as_id(cell), int) for row in rows[first + 1 :] for cell in row.cells)
    if rows[first].cells == ["0", "1"] and not any(whole):
        raise Fault(rows[first].line, "0 and 1 may be a header or the depot. Head the file x,y.")
    return None, rows[first:]


def _check_widths(header: _Row | None, rows: list[_Row]) -> None:
    width, model = len((header or rows[0]).cells), "the header" if header else "the first row"
    for row in rows:
        if any(row.cells[width:]):
            hint = "A comma in a name or a number needs quotes around the cell."
            raise Fault(row.line, f"it has {len(row.cells)} cells, and {model} has {width}. {hint}")
    marked = [row for row in rows if row.cells[0].startswith("#")]
    if 0 < 2 * len(marked) < len(rows):
        raise Fault(marked[0].line, "is this a point or a comment? A comment has a space after #.")
    if len(rows[-1].cells) < min(len(row.cells) for row in rows[:-1]):
        raise Fault(rows[-1].line, "it has fewer cells than the rows above. Is the file cut short?")


def _guess(header: _Row | None, rows: list[_Row]) -> Columns:
    """With no names that we know, the two columns of numbers are x and y."""
    numeric = [
        column
        for column in range(max(len(row.cells) for row in rows))
        if 2 * sum(is_numeral(row.cell(column)) for row in rows) >= len(rows)
    ]
    id_at = id_column(header.cells) if header else None
    numeric = [column for column in numeric if column != id_at]
    if id_at is None and len(numeric) == 3 and _counts_up(rows, numeric[0]):
        id_at, *numeric = numeric
    half_named = header and {"latitude", "longitude"} & set(map(meaning, header.cells))
    if len(numeric) != 2 or half_named:
        raise Fault(
            (header or rows[0]).line,
            "it is not clear which columns are coordinates. Name them x and y, or lat and lon.",
        )
    return Columns((numeric[0], numeric[1]), "exact", id_at)


def _id_column(header: _Row | None, rows: list[_Row], columns: Columns) -> int | None:
    """The one so named, or else the first, if it tells the rows apart and is no measure."""

    def distinct(column: int) -> int:
        return len({row.cell(column) for row in rows} - {""})

    if (named := columns.id) is not None:
        sure = not header or is_surely_id(header.cell(named))
        if distinct(named) >= (1 if sure else len(rows)):
            return named
    first = next(column for column, cell in enumerate(rows[0].cells) if cell)
    is_text = not all(is_numeral(row.cell(first)) for row in rows)
    counts = _counts_up(rows, first) and as_id(rows[-1].cell(first)) in (len(rows) - 1, len(rows))
    usable = first not in columns.pair and distinct(first) == len(rows)
    return first if usable and (is_text or counts) else None


def _counts_up(rows: list[_Row], column: int) -> bool:
    numbers = [each for row in rows if isinstance(each := as_id(row.cell(column)), int)]
    return len(numbers) == len(rows) and all(a < b for a, b in itertools.pairwise(numbers))
