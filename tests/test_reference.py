"""The built site has an entry for every public name, every setting and every command."""

import dataclasses
import html
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dab_app.cli import COMMANDS
from dab_train import TrainConfig

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "dab_env": "dab_env",
    "agents": "dab_agents",
    "arena": "dab_arena",
    "train": "dab_train",
}
RE_EXPORTED = {"dab_env.errors": "dab_env", "dab_train.sweeps": "dab_train"}
ENTRY = re.compile(
    r'id="([\w.]+)" class="doc doc-heading".*?<div class="doc doc-contents[^>]*>'
    r'\s*(?:<p class="doc doc-class-bases">.*?</p>)?\s*(<p>)?',
    re.DOTALL,
)
"""A name's heading, and the start of its docstring if it has one."""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    subprocess.run(build, cwd=ROOT, check=True)
    return {page.stem: page.read_text(encoding="utf-8") for page in site.glob("reference/*.html")}


def exported_names():
    """What any module lists in `__all__`."""
    for folder, package in PACKAGES.items():
        for source in (ROOT / folder).rglob("*.py"):
            if re.search(r"^__all__", source.read_text(encoding="utf-8"), re.MULTILINE):
                parts = source.relative_to(ROOT / folder).with_suffix("").parts
                module = ".".join([package, *parts]).removesuffix(".__init__")
                for name in importlib.import_module(module).__all__:
                    yield f"{RE_EXPORTED.get(module, module)}.{name}"


def names_in_use():
    """What the manual and the examples import from the libraries."""
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        text = file.read_text(encoding="utf-8")
        for module, names in re.findall(r"from (dab_(?!app)[\w.]+) import (.*)", text):
            yield from (f"{module}.{name}" for name in names.split(", "))


def where_defined(name):
    module, _, attribute = name.rpartition(".")
    thing = getattr(importlib.import_module(module), attribute)
    return f"{thing.__module__}.{thing.__name__}" if callable(thing) else name


@pytest.mark.slow
def test_the_reference_describes_every_name_setting_and_command(reference):
    """One test, so that parallel workers build the site only once."""
    entries = ENTRY.findall("".join(reference.values()))
    described = {name for name, docstring in entries if docstring}
    settings = [f"dab_train.TrainConfig.{each.name}" for each in dataclasses.fields(TrainConfig)]
    names = {*exported_names(), *names_in_use()}
    assert [name for name in names if described.isdisjoint({name, where_defined(name)})] == []
    assert [name for name in settings if name not in described] == []

    _, *sections = re.split(r'<h2 id="dab-(\w+)"', reference["commands"])
    helps = dict(zip(sections[::2], map(html.unescape, sections[1::2]), strict=True))
    assert helps.keys() == COMMANDS.keys()
    for command, text in helps.items():
        for field in dataclasses.fields(
            importlib.import_module(f"dab_app.commands.{command}").Flags
        ):
            is_positional = "Positional" in repr(field.type)
            assert is_positional or f"--{field.name.replace('_', '-')}" in text, (
                command,
                field.name,
            )
