"""The manual's examples are the compatibility test: what a page shows must keep working."""

import importlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dab_app import cli
from dab_app.commands.flags import parse_flags
from dab_env import Game
from dab_env.records import write_record

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
SMALL_BUDGETS = {
    "analyze": "--seconds 0.1 --estimate-seconds 0",
    "dataset": "--positions 20",
    "engine": "",
    "exam": "--positions 20",
    "play": "--pace 0",
    "tournament": "--games 12",
}
"""The commands that are run as well as parsed, and the flags that are added to keep them short."""
NEEDS_MORE = re.compile(r"runs/|py:|engine:|games/|\.onnx")
"""These name a trained run, the reader's own code, or the output of a long command."""


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", PAGES[page], re.MULTILINE | re.DOTALL)
    return [code for language, code in found if language in languages]


def commands(page):
    """The arguments of each `dab` command in the page's shell blocks."""
    for line in "".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines():
        if command := re.search(r"(?:^|[$|/] ?)dab (.*)", line):
            yield shlex.split(command[1], comments=True)


class Parsed(Exception):
    """Stops a command once its flags have been accepted."""


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))])
def test_a_pages_commands_are_accepted(page, monkeypatch):
    def parse_and_stop(*arguments, **keywords):
        parse_flags(*arguments, **keywords)
        raise Parsed

    for name, *arguments in commands(page):
        command = importlib.import_module(f"dab_app.commands.{name}")
        monkeypatch.setattr(command, "parse_flags", parse_and_stop)
        with pytest.raises(Parsed):
            command.main(arguments)


def cheap_commands(page):
    return [
        [name, *arguments, *([] if "--resume" in arguments else SMALL_BUDGETS[name].split())]
        for name, *arguments in commands(page)
        if name in SMALL_BUDGETS and not NEEDS_MORE.search(" ".join(arguments))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(cheap_commands, PAGES)))
def test_a_pages_cheap_commands_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if "--save game.txt" not in PAGES[page]:
        write_record("game.txt", Game(4, moves=range(36)))
    Path("moves.csv").write_text("move,line\n1,A1-B1\n2,B1-C1\n")
    Path("diagram.txt").write_text("+--+  +\n|\n+  +  +\n")
    for arguments in cheap_commands(page):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"quit\n")))
        assert cli.main(arguments) == 0, (arguments, capsys.readouterr().err)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs_from_top_to_bottom(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), (file, anchor)
