"""The released names of `_internal/files.py`."""

from dab_env._internal.files import AnyPath, atomic_file, check_writable, write_atomically

__all__ = ["AnyPath", "atomic_file", "check_writable", "write_atomically"]
