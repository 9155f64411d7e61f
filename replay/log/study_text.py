"""Lines of a study file. Users' text cannot break out of a string or a comment."""

import json
from typing import Any


def _printable(text: str) -> str:
    """The text with its control characters spelt out, as TOML escapes."""
    return "".join(
        c if c.isprintable() else f"\\U{ord(c):08x}" if ord(c) > 0xFFFF else f"\\u{ord(c):04x}"
        for c in text
    )


def comment(text: str) -> str:
    return f"# {_printable(text)}"


def setting(key: str, value: Any, remark: str = "") -> str:
    name = key if key.isascii() and key.isidentifier() else _literal(key)
    return f"{name} = {_literal(value)}" + (f"  {comment(remark)}" if remark else "")


def _literal(value: Any) -> str:
    return _printable(json.dumps(value, ensure_ascii=False))
