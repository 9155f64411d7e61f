"""CSV and its relatives, as people and spreadsheets save them."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from threading import Lock

import polars as pl
import pyarrow as pa
import pyarrow.csv

from replay.errors import InputError
from replay.log.sources.cells import Kind, decimal_mark, narrowest_kind, typed
from replay.log.sources.files import File, partition_columns, with_partition
from replay.log.sources.table import Staged, Table, find_column, in_batches, plain_name, reading

_SAVE_AGAIN = "Save it as CSV in UTF-8, or as Parquet."


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    lines_before_rows: int


class _TooNarrowError(Exception):
    """A later row does not fit the kind that earlier rows suggested."""


class DelimitedTable(Table):
    untyped = True

    def __init__(self, name: str, files: list[File], verbatim: Sequence[str]) -> None:
        self.name, self._files, self._partitions = name, files, partition_columns(files)
        self._layouts = [_layout(file) for file in files]
        header = self._layouts[0].header
        self.columns = header + [key for key in self._partitions.columns if key not in header]
        self._verbatim = {plain_name(name) for name in verbatim}
        self._stages: dict[frozenset[str], Staged] = {}
        self._lock = Lock()
        head = next(self._cells(list(range(len(header)))), pl.DataFrame()).head(2000)
        self._mark = decimal_mark(head, self._layouts[0].delimiter)

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with self._lock:
            held = next((key for key in self._stages if key.issuperset(columns)), None)
            if held is None:
                held = frozenset(columns)
                self._stages[held] = self._stage(columns)
        return self._stages[held].pieces(columns) if self._stages[held].columns else iter(())

    def _stage(self, columns: list[str]) -> Staged:
        kinds: dict[str, Kind] = {n: "text" for n in columns if plain_name(n) in self._verbatim}
        while True:
            try:
                return Staged(self.name, self._typed(columns, kinds))
            except _TooNarrowError:
                continue

    def _typed(self, columns: list[str], kinds: dict[str, Kind]) -> Iterator[pl.DataFrame]:
        for index, cells in enumerate(in_batches(self._cells(columns))):
            values = []
            for column in cells:
                name = column.name
                value = typed(column, kinds[name], self._mark) if name in kinds else None
                if value is None:
                    least = kinds.get(name, "integer")
                    kinds[name] = narrowest_kind(column, self._mark, self.arms, least)
                    if index:
                        raise _TooNarrowError
                    value = typed(column, kinds[name], self._mark)
                values.append(value)
            yield pl.DataFrame(values)

    def _cells(self, columns: list[str] | list[int]) -> Iterator[pl.DataFrame]:
        """Columns, by name or by place, as stripped text."""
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
                    pl.nth(place).str.strip_chars().replace("", None).alias(name)
                    for name, place in (places or {"": 0}).items()
                )
                yield with_partition(cells, partitions, index)[[str(name) for name in columns]]


def _rows(file: File, layout: _Layout) -> Iterator[pl.DataFrame]:
    names = [str(place) for place in range(len(layout.header))]
    advice = f"Mend that line, or quote cells that hold {layout.delimiter!r}. {_SAVE_AGAIN}"
    with reading(file.name, advice), file.stream() as stream:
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
    with reading(file.name), file.stream() as stream:
        start = stream.read(2**20)
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
        delimiter, lines = max(
            ((delimiter, _lines(text, delimiter)) for delimiter in "\t;,|"),
            key=lambda option: _agreement(option[1]),
        )
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{file.name} is not a table in UTF-8 text. {_SAVE_AGAIN}") from None
    if len(lines) < 2:
        raise InputError(f"{file.name} has no rows. A log needs a header and a row per decision.")
    width, _ = Counter(len(cells) for _, cells in lines).most_common(1)[0]
    used = max(sum(map(bool, cells)) for _, cells in lines if len(cells) == width)
    number, header = next(
        line for line in lines if len(line[1]) >= width - 1 and sum(map(bool, line[1])) > used / 2
    )
    # A header is one cell short when R writes row names, or when rows end in a delimiter.
    if len(header) < width:
        trailing = not any(cells[-1] for _, cells in lines if len(cells) == width)
        header = [*header, ""] if trailing else ["", *header]
    return _Layout(delimiter, header, number)


def _lines(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return list(islice((line for line in lines if any(line[1])), 200))


def _agreement(lines: list[tuple[int, list[str]]]) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in lines if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
