"""Makes DuckDB settle a text file's types from all its rows.

By default it looks at the first 20,480, and then rounds 1.5 to fit a column of whole numbers.
No setting changes that, so each reader in the query is given the option.
"""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import duckdb

_OPTIONS = {
    "csv": ("sample_size", "files_to_sniff"),
    "json": ("sample_size", "maximum_sample_files"),
}
_READER = re.compile(r'"?read_(?:nd)?(csv|json)(?:_auto)?"?', re.IGNORECASE)
_FILE = re.compile(r".*\.(?:(?P<csv>csv|tsv)|jsonl?|ndjson)(?:\.gz|\.zst)?", re.IGNORECASE)
_NAME = re.compile(rb"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w.\x80-\xff]+""")


def typing_from_all_rows(database: duckdb.DuckDBPyConnection, query: str) -> str:
    """DuckDB counts places in a query in bytes."""
    (tree,) = database.execute("select json_serialize_sql(?)", [query]).fetchall()[0]
    text = query.encode()
    for start, alias in sorted(set(_tables(json.loads(tree))), reverse=True):
        if name := _NAME.match(text, start):
            text = text[:start] + _as_reader(name[0].decode(), alias).encode() + text[name.end() :]
    return "".join(_with_options(text))


def _tables(node: Any) -> Iterator[tuple[int, str]]:
    if isinstance(node, dict):
        if node.get("type") == "BASE_TABLE" and node["query_location"] < 2**32:
            yield node["query_location"], node["alias"]
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _tables(child)


def _as_reader(name: str, alias: str) -> str:
    """`from 'a.csv'` is short for `from read_csv('a.csv') as a`."""
    path = name[1:-1].replace(name[0] * 2, name[0]) if name[0] in "'\"" else name
    if not (file := _FILE.fullmatch(path)):
        return name
    literal, stem = path.replace("'", "''"), PurePosixPath(path).name.lstrip(".").split(".")[0]
    named = "" if alias else ' as "{}"'.format(stem.replace('"', '""'))
    return f"read_{'csv' if file['csv'] else 'json'}('{literal}'){named}"


def _with_options(text: bytes) -> Iterator[str]:
    starts = [0, *(start for start, _ in duckdb.tokenize(text.decode())), len(text)]
    lacking: list[list[str]] = [[]]  # for each open bracket
    before = ""
    for start, end in pairwise(starts):
        token = text[start:end].decode()
        word = token.strip().lower()
        if word.startswith("("):
            reader = _READER.fullmatch(before)
            lacking.append(list(_OPTIONS[reader[1]]) if reader else [])
        elif word.startswith(")"):
            yield "".join(f", {option} = -1" for option in lacking.pop())
        elif word in lacking[-1]:
            lacking[-1].remove(word)
        before = word
        yield token
