"""CSV files as people and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from sparring.games.routing.instances import MAX_POINTS
from sparring.solver.columns import Columns, as_id, id_column, named_columns
from sparring.solver.numerals import decimal_mark, is_numeral, read_numeral
from sparring.solver.problem import Fault, Problem, check_size, from_points, quoted

_DELIMITERS = ";\t|, "
# Rows in which the delimiter and the header are looked for.
_HEAD = 60


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def numerals(self) -> int:
        return sum(map(is_numeral, self.cells))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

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
    id_at = _first_if_ids(rows, columns.pair) if columns.id is None else columns.id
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
    lines = io.StringIO(text)
    source = map(str.strip, lines) if delimiter == " " else lines
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            row = _Row(line, [cell.strip() for cell in cells])
            if row.filled and not (row.cells[0].startswith("#") and row.filled == 1):
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise Fault(line, f"this is not CSV ({error}).") from None


def _fitness(text: str, delimiter: str) -> int:
    """The first rows in which this delimiter finds two numbers."""
    try:
        rows = itertools.islice(_rows(text, delimiter), _HEAD)
        return sum(row.numerals >= 2 for row in rows)
    except Fault:
        return 0


def _header_and_body(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """Rows above the header, or above the first point, are a title."""
    for index, row in enumerate(rows[:_HEAD]):
        if row.filled > 1 and not row.numerals and named_columns(row.cells, row.line):
            return row, [each for each in rows[index + 1 :] if each.cells != row.cells]
    first = next((index for index, row in enumerate(rows) if row.numerals >= 2), None)
    if first is None:
        raise Fault(None, "no row has two coordinates. It must be TSPLIB, CSV or JSON.")
    # A row with a gap or a slip is a point too, and must not pass for a title.
    while (
        first and rows[first - 1].numerals and len(rows[first - 1].cells) == len(rows[first].cells)
    ):
        first -= 1
    above = rows[first - 1] if first else None
    return (above if above and above.filled > 1 and not above.numerals else None), rows[first:]


def _check_widths(header: _Row | None, rows: list[_Row]) -> None:
    width, model = len((header or rows[0]).cells), "the header" if header else "the first row"
    for row in rows:
        if any(row.cells[width:]):
            hint = "A comma in a name or a number needs quotes around the cell."
            raise Fault(row.line, f"it has {len(row.cells)} cells, and {model} has {width}. {hint}")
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
    if id_at is None and len(numeric) == 3:
        counted = [as_id(row.cell(numeric[0])) for row in rows]
        if all(isinstance(each, int) for each in counted) and len(set(counted)) == len(rows):
            id_at, *numeric = numeric
    if len(numeric) != 2:
        raise Fault(
            (header or rows[0]).line,
            "it is not clear which columns are coordinates. Name them x and y, or lat and lon.",
        )
    return Columns((numeric[0], numeric[1]), "exact", id_at)


def _first_if_ids(rows: list[_Row], taken: tuple[int, int]) -> int | None:
    """The first column that is filled, if it is no coordinate and tells the rows apart."""
    first = next(column for column, cell in enumerate(rows[0].cells) if cell)
    distinct = len({row.cell(first) for row in rows} - {""}) == len(rows)
    return first if distinct and first not in taken else None
