"""Describes the public interface: every name in an `__all__`, and every command's flags.

To pin a release, run this file there and keep the output in tests/fixtures/interface-N.json.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import pkgutil
import re

PACKAGES = ("dab_env", "dab_checkpoints", "dab_agents", "dab_arena", "dab_train", "dab_app")


def parameters(function):
    """Each parameter as [name, kind, default], where None stands for a required one."""
    described = []
    for each in inspect.signature(function).parameters.values():
        default = "a function" if inspect.isfunction(each.default) else repr(each.default)
        described.append(
            [each.name, each.kind.name, None if each.default is each.empty else default]
        )
    return described


def members(kind):
    """A class's public attributes and special methods, apart from other libraries'."""
    names = {
        name
        for parent in kind.__mro__
        if parent.__module__.startswith("dab_")
        for name in [*vars(parent), *inspect.get_annotations(parent)]
        if name[0] != "_" or name in ("__len__", "__enter__", "__exit__")
    }
    return {name: getattr(kind, name, None) for name in sorted(names)}


def describe(name, value):
    """Yields a (name, description) pair for `value`, and for each member if it is a class."""
    if inspect.isclass(value):
        parents = [each.__name__ for each in value.__mro__ if issubclass(each, Exception | tuple)]
        is_plain_error = issubclass(value, Exception) and not inspect.isfunction(value.__init__)
        yield name, {"parents": parents, "parameters": [] if is_plain_error else parameters(value)}
        if issubclass(value, tuple):
            yield f"{name}._fields", {"value": repr(value._fields)}  # callers unpack them
        for member, part in members(value).items():
            is_method = inspect.isroutine(part)
            yield f"{name}.{member}", {"parameters": parameters(part)} if is_method else {}
    elif inspect.isroutine(value):
        yield name, {"parameters": parameters(value)}
    else:
        yield name, {"value": repr(value)}


def flags_of(command):
    """Yields each flag in a command's help, with how many values it takes and its default."""
    from dab_app.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    fields = dataclasses.fields(importlib.import_module(f"dab_app.commands.{command}").Flags)
    defaults = {f"--{each.name.replace('_', '-')}": each.default for each in fields}
    listed = re.findall(r"^\W (--[\w-]+(?:, --[\w-]+)?)( \S+(?: \S+)*)?", text.getvalue(), re.M)
    for names, value in listed:
        takes = (
            "many" if "..." in value else "one" if re.match(r" [A-Z{]+\b|\W{2}", value) else "none"
        )
        for flag in names.split(", "):
            yield f"dab {command} {flag}", {"value": f"takes {takes}, {defaults.get(flag)!r}"}


def current_interface():
    from dab_app.cli import COMMANDS

    modules = list(PACKAGES)
    for package in PACKAGES:
        found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        modules += [each.name for each in found if not each.name.endswith("__main__")]
    interface = {}
    for module in map(importlib.import_module, modules):
        for name in getattr(module, "__all__", ()):
            interface.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    for command in COMMANDS:
        interface.update(flags_of(command))
    return interface


if __name__ == "__main__":
    rows = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in current_interface().items())
    print("{\n" + ",\n".join(rows) + "\n}")
