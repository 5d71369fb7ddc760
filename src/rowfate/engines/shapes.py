"""The accepted spellings of each type, as regexes that mean the same on every engine.

They use `[0-9]` because PostgreSQL's `\\d` also takes other scripts' digits.
"""

from datetime import date, timedelta

from rowfate.contract.types import Type

SPACE = r"[ \t\r\n]"

INTEGER = r"[+-]?[0-9]+(?:\.0*)?"
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
FLOAT = rf"{NUMBER}(?:[eE][+-]?0*[0-9]{{1,3}})?"

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
FRACTION = r"(?:\.[0-9]{1,6}0{0,6})?"
TIME = rf"(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9]{FRACTION})?"
#: PostgreSQL takes no offset past 15:59.
OFFSET = "(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)"
_DAYS = "[0-9]{1,7} days?"
INTERVAL = rf"{_DAYS}|(?:{_DAYS} )?[0-9]{{2,8}}:[0-5][0-9]:[0-5][0-9]{FRACTION}"

_HEX = "[0-9a-fA-F]"
UUID = f"{_HEX}{{8}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{4}}-{_HEX}{{12}}"

JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_STRICT_JSON_STRING = rf'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u{_HEX}{{4}})*"'
#: An element of `{a,"b c"}`. Only ASCII space is trimmed from one without quotes.
BRACED_ELEMENT = rf'{JSON_STRING}|[^\x01- {{}},"\\](?:[^{{}},"\\]*[^\x01- {{}},"\\])?'


def _list_of(element: str, opening: str, closing: str) -> str:
    item = f"(?:{element}){SPACE}*"
    return rf"\{opening}{SPACE}*(?:{item}(?:,{SPACE}*{item})*)?\{closing}"


_ELEMENT = "[+-]?[0-9]{1,30}"
INTEGER_ARRAY = f"{_list_of(_ELEMENT, '{', '}')}|{_list_of(_ELEMENT, '[', ']')}"
BRACED_TEXT_ARRAY = _list_of(BRACED_ELEMENT, "{", "}")
JSON_TEXT_ARRAY = _list_of(_STRICT_JSON_STRING, "[", "]")

DAY_MICROS = 86_400_000_000
FIRST_DAY = (date.min - date(1970, 1, 1)) // timedelta(days=1)
LAST_DAY = (date.max - date(1970, 1, 1)) // timedelta(days=1)


def decimal(type_: Type) -> str:
    """The numbers that a decimal type holds exactly."""
    digits = f"0*[0-9]{{0,{type_.precision - type_.scale}}}" if type_.precision > type_.scale else "0*"
    first_decimals = f"[0-9]{{1,{type_.scale}}}0*" if type_.scale else "0+"
    at_least_one = f"0*[0-9]{{1,{type_.precision - type_.scale}}}" if digits != "0*" else "0+"
    return rf"[+-]?(?:{at_least_one}\.?|{digits}\.{first_decimals})"


def whole(shape: str) -> str:
    return f"^(?:{shape})$"


def padded(shape: str) -> str:
    """The whole text, with any spaces round it."""
    return f"^{SPACE}*(?:{shape}){SPACE}*$"
