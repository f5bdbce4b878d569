"""MkDocs hooks. They add the reference, and a page for each source file that the manual cites."""

import contextlib
import importlib
import io
import re
import shutil
import tempfile
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from rich.text import Text

from dab_app import cli

ROOT = Path(__file__).parents[1]
MODULES = [
    "dab_env",
    "dab_env.observations",
    "dab_env.records",
    "dab_env.render",
    "dab_agents",
    "dab_agents.envs",
    "dab_agents.expert",
    "dab_agents.external",
    "dab_agents.networks.baselines",
    "dab_agents.openspiel",
    "dab_agents.ppo",
    "dab_agents.search",
    "dab_agents.solver",
    "dab_arena",
    "dab_arena.analysis",
    "dab_arena.exact",
    "dab_train",
]
WITHOUT_ALL = {
    "dab_agents.networks.baselines": ["MLP", "ResNet"],
    "dab_agents.openspiel": ["OpenSpielAgent", "as_bot"],
}
"""The public names of the modules that have no `__all__`."""
DEFINED_AT = {
    "dab_env.raw_env": "dab_env.aec.DotsAndBoxesAEC",
    "dab_arena.compare": "dab_arena.compare.compare",
    "dab_arena.analysis.opinions": "dab_arena.analysis.opinions.opinions",
}
"""The names that mkdocstrings would take for a mere variable, or for the module of that name."""
SOURCE_LINK = re.compile(r"\]\(\.\./([^)]+)\)")

_packages = tempfile.TemporaryDirectory()


@event_priority(100)  # before mkdocstrings reads its paths
def on_config(config: MkDocsConfig) -> None:
    """mkdocstrings cannot follow package-dir, so it reads copies under their imported names."""
    for package in (module for module in MODULES if "." not in module):
        (folder,) = importlib.import_module(package).__path__
        shutil.copytree(folder, Path(_packages.name, package), dirs_exist_ok=True)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_packages.name]
    config.nav.append({"Reference": [f"reference/{name}.md" for name in ["commands", *MODULES]]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Adds the pages that are made from the code."""
    manual = "".join(page.content_string for page in files.documentation_pages())
    pages = {_address(path): _source_page(path) for path in SOURCE_LINK.findall(manual)}
    pages |= {f"reference/{module}.md": _module_page(module) for module in MODULES}
    pages["reference/commands.md"] = "# Commands\n" + "".join(map(_command_entry, cli.COMMANDS))
    for address, content in pages.items():
        files.append(File.generated(config, address, content=content))


def on_page_markdown(markdown: str, **_: object) -> str:
    """Points each link that leaves docs/ at the site's copy of that file."""
    return SOURCE_LINK.sub(lambda link: f"]({_address(link[1])})", markdown)


def _address(path: str) -> str:
    return f"source/{path}" if path.endswith(".ipynb") else f"source/{path}.md"


def _source_page(path: str) -> str:
    text = (ROOT / path).read_text(encoding="utf-8")
    if path.endswith(".ipynb"):
        return text
    return f"# {path}\n\n````{Path(path).suffix[1:]}\n{text}````\n"


def _module_page(module: str) -> str:
    names = WITHOUT_ALL.get(module) or importlib.import_module(module).__all__
    return f"# {module}\n" + "".join(_name_entry(module, name) for name in names)


def _name_entry(module: str, name: str) -> str:
    path = DEFINED_AT.get(f"{module}.{name}", f"{module}.{name}")
    return f"\n::: {path}\n    options: {{heading: {name}, toc_label: {name}}}\n"


def _command_entry(name: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        cli.main([name, "--help"])
    return f"\n## dab {name}\n\n```text\n{Text.from_ansi(output.getvalue()).plain}\n```\n"
