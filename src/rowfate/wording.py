"""Grammar for messages."""

from collections.abc import Sequence


def counted(number: int, noun: str, verb: str = "") -> str:
    """`1 row fails`, `2,000 rows fail`. The verb is a regular one, given in the plural."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}" + (f" {verb}{'s' if number == 1 else ''}" if verb else "")


def first_few(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def one_line(text: object) -> str:
    """Staged text must not pass for a line of rowfate's own."""
    return str(text).replace("\n", "\\n")
