"""Converts files of one format, and accounts for every record that gives no row."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from replay.errors import InputError, unknown
from replay.log.convert import criteo, dsjson, vw, yahoo
from replay.log.convert.events import Event, Format, LeftOut, single_lines
from replay.log.convert.writing import MOST_COLUMNS, LogWriter
from replay.log.limits import MOST_CANDIDATES
from replay.log.sources.files import File, find_files
from replay.log.sources.table import reading
from replay.log.study_folder import ARMS_FILE, drafts_for, refuse_existing, write_study
from replay.log.study_text import comment, setting

FORMATS = {
    "vw-cb": Format(single_lines, vw.parse_cb),
    "vw-adf": Format(vw.blocks, vw.parse_adf),
    "dsjson": Format(single_lines, dsjson.parse),
    "yahoo-r6a": Format(single_lines, yahoo.parse_r6a),
    "yahoo-r6b": Format(single_lines, yahoo.parse_r6b),
    "criteo": Format(criteo.banners, criteo.parse),
}


@dataclass
class Conversion:
    events: int = 0
    arms: int = 0
    reward_sum: float = 0.0
    features: int = 0  # of context, before the commonest are chosen
    left_out: Counter[str] = field(default_factory=Counter)  # records, by reason
    examples: dict[str, str] = field(default_factory=dict)  # the first, by reason

    def describe(self) -> list[str]:
        lines = [
            f"Converted {self.events:,} events over {self.arms:,} arms. "
            f"Their rewards sum to {self.reward_sum:.10g}."
        ]
        if self.features > MOST_COLUMNS:
            lines.append(
                f"Kept the commonest {MOST_COLUMNS} of {self.features:,} context features."
            )
        return lines + self.omissions()

    def omissions(self) -> list[str]:
        return [
            f"Left out {count:,} with {reason}. The first is {self.examples[reason]}"
            for reason, count in self.left_out.most_common()
        ]


def convert(
    paths: Sequence[str | Path], format: str, out: Path, arm_id: str | None = None
) -> Conversion:
    """Write log.parquet, study.toml and, if arms have features, arms.parquet into `out`."""
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    refuse_existing(out)
    files = [file for path in paths for file in find_files(str(path), any_format=True)]
    done = Conversion()
    writer = LogWriter(e for file in files for e in _events(file, FORMATS[format], arm_id, done))
    if not writer.events:
        names = ", ".join(map(str, paths))
        raise InputError(
            "\n".join([f"{names} holds no {format} events. Check --format.", *done.omissions()])
        )
    done.events, done.arms, done.reward_sum = writer.events, len(writer.arms), writer.reward_sum
    done.features = len(writer.context.counts)
    with drafts_for(out) as folder:
        keys = writer.write(folder)
        lines = [*map(comment, done.describe()), "", "[log]", *(setting(*k) for k in keys.items())]
        if (folder / ARMS_FILE).exists():
            shared = setting("arm_features", ARMS_FILE, "one set of weights for all arms")
            lines.append(shared if format == "yahoo-r6a" else comment(shared))
        write_study(folder, lines)
    return done


def _events(file: File, format: Format, arm_id: str | None, done: Conversion) -> Iterator[Event]:
    with reading(file.name), file.stream() as stream:
        text = io.TextIOWrapper(io.BufferedReader(stream), "utf-8-sig", errors="replace")
        for line, record in format.records(map(str.strip, text)):
            try:
                if "\ufffd" in (whole := "\n".join(record)):
                    raise LeftOut("bytes that are not UTF-8")
                if "\0" in whole or "\\u0000" in whole:
                    raise LeftOut("a null character")
                event = format.parse(record, arm_id)
                if len(event.candidates or ()) > MOST_CANDIDATES:
                    raise LeftOut(f"more than {MOST_CANDIDATES:,} actions")
            except LeftOut as reason:
                done.left_out[str(reason)] += 1
                done.examples.setdefault(
                    str(reason), f"{file.name} line {line:,}: {record[0][:60]!r}"
                )
            else:
                yield event
