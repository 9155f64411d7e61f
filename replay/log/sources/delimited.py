"""CSV and its relatives, as people and spreadsheets save them."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.csv

from replay.errors import InputError
from replay.log.sources.cells import decimal_mark, typed
from replay.log.sources.files import SAVED_AS, File, partition_columns, with_partition
from replay.log.sources.table import find_column, reading
from replay.log.sources.text import TextTable, stripped


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    lines_before_rows: int


class DelimitedTable(TextTable):
    def __init__(self, name: str, files: list[File], verbatim: Sequence[str]) -> None:
        super().__init__(name, verbatim)
        self._files, self._partitions = files, partition_columns(files)
        self._layouts = [_layout(file) for file in files]
        header = self._layouts[0].header
        self.columns = header + [key for key in self._partitions.columns if key not in header]
        self._head = next(self.cells(list(range(len(header)))), pl.DataFrame()).head(2000)
        self.mark = decimal_mark(self._head, self._layouts[0].delimiter)

    @property
    def header_is_a_row(self) -> bool:
        """Whether every column of numbers has a number for its name, and those do not count up."""

        def numeric(cells: pl.Series) -> bool:
            numbers = typed(cells, "number", self.mark)
            return numbers is not None and numbers.count() > 0

        names = [
            name for name, cells in zip(self.columns, self._head, strict=False) if numeric(cells)
        ]
        counting = self.columns == [str(place) for place in range(len(self.columns))]
        return numeric(pl.Series(names, dtype=pl.String).replace("", None)) and not counting

    def cells(self, columns: list[str] | list[int]) -> Iterator[pl.DataFrame]:
        """By name or by place."""
        partitions = self._partitions.cast(pl.String)
        for index, (file, layout) in enumerate(zip(self._files, self._layouts, strict=True)):
            file.require_unchanged()
            places = {
                str(name): name
                if isinstance(name, int)
                else layout.header.index(find_column(name, layout.header, file.name))
                for name in columns
                if name not in partitions.columns or name in layout.header
            }
            for rows in _rows(file, layout):
                cells = rows.select(
                    stripped(pl.nth(place)).alias(name)
                    for name, place in (places or {"": 0}).items()
                )
                yield with_partition(cells, partitions, index)[[str(name) for name in columns]]


def _rows(file: File, layout: _Layout) -> Iterator[pl.DataFrame]:
    names = [str(place) for place in range(len(layout.header))]
    advice = f"Mend that line, or quote cells that hold {layout.delimiter!r}. {SAVED_AS}"
    with reading(file.name, advice), file.text() as stream:
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=layout.lines_before_rows,
                block_size=2**22,
                use_threads=False,  # so that an error has a line number
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|\x1a") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        for batch in reader:
            rows = pl.DataFrame(batch)
            if (rows.to_series().str.strip_chars() == "").any():
                rows = rows.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
            yield rows


def _layout(file: File) -> _Layout:
    """The delimiter that cuts most lines alike, and the first line that fills that many cells."""
    with reading(file.name, SAVED_AS, csv.Error), file.text() as stream:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(stream.read(2**20))
        if "\0" in text[:8]:
            raise InputError(f"{file.name} is not a table in text. {SAVED_AS}")
        options = [(delimiter, _lines(text, delimiter)) for delimiter in "\t;,|"]
        delimiter, lines = max(options, key=lambda option: _agreement(option[1]))
        if 2 * _agreement(lines)[0] < len(lines):  # spaces also occur within cells, so come last
            delimiter, lines = " ", _lines(text, " ")
    if len(lines) < 2:
        raise InputError(f"{file.name} has no rows. A log needs a header and a row per decision.")
    width, _ = Counter(len(cells) for _, cells in lines).most_common(1)[0]
    trailing = not any(cells[-1] for _, cells in lines if len(cells) == width)
    if not file.dialect.header:
        names = [f"column_{place + 1}" for place in range(width - trailing)]
        return _Layout(delimiter, names + [""] * trailing, 0)
    used = max(sum(map(bool, cells)) for _, cells in lines if len(cells) == width)
    number, header = next(
        line for line in lines if len(line[1]) >= width - 1 and sum(map(bool, line[1])) > used / 2
    )
    # A header is one cell short when R writes row names, or when rows end in a delimiter.
    if len(header) < width:
        header = [*header, ""] if trailing else ["", *header]
    return _Layout(delimiter, header, number)


def _lines(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return list(islice((line for line in lines if any(line[1])), 200))


def _agreement(lines: list[tuple[int, list[str]]]) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in lines if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
