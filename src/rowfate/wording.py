"""Grammar for messages."""


def counted(number: int, noun: str, verb: str = "") -> str:
    """`1 row fails`, `2,000 rows fail`. The verb is a regular one, given in the plural."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}" + (f" {verb}{'s' if number == 1 else ''}" if verb else "")
