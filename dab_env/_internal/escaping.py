"""Keeps users' text as text."""


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )
