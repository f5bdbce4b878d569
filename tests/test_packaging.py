"""The quick part of the install check. `.ci/check_install.py` builds and uses the real wheel."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
FOLDERS = {package: ROOT / folder for package, folder in SETUP["package-dir"].items()}


def test_every_folder_of_code_is_listed():
    found = {
        ".".join([package, *source.parent.relative_to(folder).parts])
        for package, folder in FOLDERS.items()
        for source in folder.rglob("*.py")
    }
    assert found <= set(SETUP["packages"])


def test_every_package_ships_its_types():
    assert all((folder / "py.typed").exists() for folder in FOLDERS.values())
