"""Game records: one text format to write, and whatever people really have to read."""

from dab_env.records.reader import parse_record, read_record, read_records
from dab_env.records.reading import GameRecord
from dab_env.records.writer import format_record, write_record

__all__ = [
    "GameRecord",
    "format_record",
    "parse_record",
    "read_record",
    "read_records",
    "write_record",
]
