"""Game records: one text format to write, and whatever people really have to read."""

from dab_env.records.writer import format_record, write_record

__all__ = ["format_record", "write_record"]
