"""A program written against a release keeps working. Never regenerate a pinned interface."""

import json
from pathlib import Path

import pytest
from interface import current_interface, describe

PINS = sorted(Path(__file__).parent.glob("fixtures/interface-*.json"))


def accepts_the_same_calls(old, new):
    def positional(parameters):
        return [each for each in parameters if each[1].startswith("POSITIONAL")]

    added = [each for each in new if each not in old]
    return (
        all(each in new for each in old)
        and positional(new)[: len(positional(old))] == positional(old)
        and all(default is not None or kind.startswith("VAR") for _, kind, default in added)
    )


def broken(released, current):
    """The released names that are lost or changed."""
    return [
        name
        for name, old in released.items()
        if (new := current.get(name)) is None
        or old.get("value") != new.get("value")
        or not set(old.get("parents", ())) <= set(new.get("parents", ()))
        or ("parameters" in old) != ("parameters" in new)
        or not accepts_the_same_calls(old.get("parameters", []), new.get("parameters", []))
    ]


def test_nothing_released_is_lost_or_changed():
    assert PINS
    current = current_interface()
    for pin in PINS:
        assert broken(json.loads(pin.read_text(encoding="utf-8")), current) == []


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda game, seed=0: 0, False),
        (lambda game, seed=0, jobs=1, *, quiet=False: 0, False),
        (lambda game: 0, True),
        (lambda position, seed=0: 0, True),
        (lambda game, seed=1: 0, True),
        (lambda game, jobs=1, seed=0: 0, True),
        (lambda game, seed=0, *, jobs: 0, True),
        (lambda game, *, seed=0: 0, True),
        (3, True),
    ],
)
def test_the_pin_allows_additions_only(later, is_broken):
    released = dict(describe("f", lambda game, seed=0: 0))
    assert bool(broken(released, dict(describe("f", later)) | {"added": {}})) == is_broken
    assert broken(released, {}) == ["f"]
