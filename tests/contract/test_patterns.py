"""A pattern means on every engine what it means to Python's re with ASCII classes."""

import random
import re

import pytest

from rowfate.contract.patterns import portable

LETTERS = "ab01_ -.\n\t\v\x01\x7f\\]^я٣😀\u00a0"
MEMBERS = [*"ab01_ я😀", *(f"\\{each}" for each in (*"dDwWsSntv.\\]^-", "x01", "x7f", "u044f"))]
RANGES = ["a-z", "0-1", r"\x00-\x1f", "а-я", r"\t-\r", r"!-\/"]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "{2}", "{0}", "{1,}", "{0,2}", "{1,2}?"]
#: The largest of each kind that the size limit lets through.
LARGEST = [
    *("(.{1,250}){4}", r"(\S{0,250}){0,4}", "((a?){14}){14}", "(((a*){5}){5}){8}", "((a|b|c|d|){10}){20}"),
    *(r"(\S*\s*){100}", r"(\S{0,5}){200}", "(a|b){1,255}", "(" * 20 + "a{20}" + ")+" * 20),
]


def random_pattern(chance, depth=0):
    def atom():
        draw = chance.random()
        if draw < 0.2 and depth < 2:
            return f"{chance.choice(['(', '(?:'])}{random_pattern(chance, depth + 1)})"
        if draw < 0.45:
            members = chance.sample([*MEMBERS, *RANGES], chance.randint(1, 2))
            return f"[{chance.choice(['', '^'])}{''.join(members)}]"
        return chance.choice([*MEMBERS, ".", "ab0", "-"])

    def branch():
        return "".join(atom() + chance.choice(REPEATS) for _ in range(chance.randint(0 if depth else 1, 3)))

    return "|".join(branch() for _ in range(chance.choice([1, 1, 2])))


def cases(seed, count):
    """Patterns, each with texts that Python accepts and texts that it does not."""
    chance = random.Random(seed)
    texts = ["".join(chance.choices([*LETTERS, "ab0"], k=chance.randint(0, 4))) for _ in range(600)]
    while count:
        pattern = random_pattern(chance)
        try:
            respelled = portable(pattern)
        except ValueError as error:
            assert "no character" in str(error)  # such as [^\s\S]
            continue
        matching = [text for text in texts if re.fullmatch(pattern, text, re.ASCII | re.DOTALL)]
        chosen = [*list(dict.fromkeys(matching))[:8], *chance.sample(texts, 8)]
        yield respelled, {text: text in matching for text in chosen}
        count -= 1


def test_the_respelled_pattern_needs_no_flags():
    for pattern, verdicts in cases(seed=1, count=300):
        assert {text: bool(re.fullmatch(pattern, text)) for text in verdicts} == verdicts, pattern


def engine_verdicts(engine, pattern, texts):
    sql = engine.dialect
    tests = (f"{sql.matches(sql.literal(text), f'^(?:{pattern})$')} AS m{n}" for n, text in enumerate(texts))
    [row] = engine.query(f"SELECT {', '.join(tests)}")
    return dict(zip(texts, map(bool, row), strict=True))


def test_the_engine_agrees_with_python(project):
    for pattern, verdicts in cases(seed=2, count=100):
        assert engine_verdicts(project.engine, pattern, verdicts) == verdicts, pattern


def test_the_engine_compiles_the_largest_patterns(project):
    verdicts = {"a" * 20: True}
    for pattern in LARGEST:
        assert engine_verdicts(project.engine, portable(pattern), verdicts) == verdicts, pattern


@pytest.mark.parametrize(
    ("pattern", "respelled"),
    [
        (r"^\d{2}$", "[0-9]{2}"),
        (r"^a$|^(b)\$$", r"a|(?:b)\$"),
        (r"[]a-]}", r"[\-\]a]\}"),
        (r"[^\W_]\S", r"[0-9A-Za-z][^\011-\015 ]"),
    ],
)
def test_respelling(pattern, respelled):
    assert portable(pattern) == respelled


@pytest.mark.parametrize(
    "pattern",
    [
        *("(?i)a", "(?=a)", "(?P<n>a)", r"(a)\1", r"\bword", r"\p{L}", r"\A", "[[:alpha:]]", "***=a"),
        *("a*+", "a**", "*a", "a{,3}", "a{3,2}", "a{256}", "a{", "(a{200}){6}", "a^b", "(a$)"),
        *("(a", "a)", "[a", "[z-a]", r"[\d-z]", r"[^\s\S]", r"\x00", r"\ud800", r"\x1"),
        *("", "((a?){15}){15}", "a\\", "(" * 21 + ")" * 21),
    ],
)
def test_what_engines_read_differently_is_refused(pattern):
    with pytest.raises(ValueError, match="pattern"):
        portable(pattern)
