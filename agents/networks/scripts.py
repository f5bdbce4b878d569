"""Names for what the running script defines, by which another process can load it.

Importing a script that has no `if __name__ == "__main__":` would run its training again. So the
name of a class from such a script ends in `#definition`, and only what the class needs is run.
"""

import ast
import dis
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from dab_agents.external.loading import as_setting_error

DEFINITION_ONLY = "#definition"

_GUARD = re.compile(rb"^if __name__ ==", re.MULTILINE)
_IMPORTS = ast.Import, ast.ImportFrom
_DEFINITIONS = ast.ClassDef, ast.FunctionDef, ast.Assign, ast.AnnAssign


def target_in_script(code: Any) -> str | None:
    """`FILE.py:NAME`, if the running script defines `code`. A notebook has no file."""
    main, name = sys.modules["__main__"], getattr(code, "__qualname__", "")
    file = Path(getattr(main, "__file__", ""))
    if getattr(main, name, None) is not code or file.suffix != ".py" or not file.is_file():
        return None
    return f"{file.resolve()}:{name}" + (
        "" if _GUARD.search(file.read_bytes()) else DEFINITION_ONLY
    )


def load_definition(target: str) -> Any:
    """What `FILE.py:NAME#definition` names."""
    path, _, name = target.removesuffix(DEFINITION_ONLY).rpartition(":")
    file = Path(path).expanduser().resolve()
    module = ModuleType("__main__")
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    with as_setting_error(f"cannot take {name} alone from {path}, so move it to its own file"):
        script = ast.parse(file.read_bytes())
        script.body = _needed_for(name, script.body)
        exec(compile(script, file, "exec", dont_inherit=True), vars(module))
        return getattr(module, name)


def _needed_for(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """The imports, and the definitions that `name` uses, directly or through others."""
    chosen: set[ast.stmt] = {each for each in statements if isinstance(each, _IMPORTS)}
    definitions = {
        each: compile(ast.Module([each], []), "", "exec")
        for each in statements
        if isinstance(each, _DEFINITIONS)
    }
    waiting = [name]
    while waiting:
        wanted = waiting.pop()
        for statement, code in definitions.items():
            if statement not in chosen and wanted in _names_in(code, "STORE_NAME"):
                chosen.add(statement)
                waiting += _globals_read_by(code)
    return [each for each in statements if each in chosen]


def _names_in(code: CodeType, *operations: str) -> list[str]:
    return [each.argval for each in dis.get_instructions(code) if each.opname in operations]


def _globals_read_by(code: CodeType) -> Iterator[str]:
    yield from _names_in(code, "LOAD_NAME", "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_read_by(inner)
