"""A value is stored exactly or rejected."""

import json
import random
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.conftest import ENGINES
from tests.support.project import REPOSITORY
from tests.support.values import REJECTED, verdicts

CASES = [json.loads(line) for line in (REPOSITORY / "tests/cases/values.jsonl").read_text().splitlines()]
NO = {"reject": True}


def case(type_, text, value, **options):
    return {"column": {"type": type_, **options}, "text": text, **(NO if value is NO else {"value": value})}


MORE = [
    case("int16", "\t-32768\r\n", -32768),
    case("int16", "32768", NO),
    case("int16", "65537", NO),
    case("int16", "-32769.0", NO),
    case("int64", "-9223372036854775808", -(2**63)),
    case("int64", "18446744073709551617", NO),
    case("uint64", "18446744073709551615.0", 2**64 - 1),
    case("uint64", "18446744073709551616", NO),
    case("uint64", "-1", NO),
    case("int32", "42.", 42),
    case("int32", "1e3", NO),
    case("int32", "0" * 900 + "5", 5),
    case("int32", "0" * 2000 + "5", NO),
    case("int32", "-7.9", -7, drop_extra_digits=True),
    case("int64", "1,234,567", 1234567, thousands=","),
    case("int64", "1,23", NO, thousands=","),
    case("uint64", "-0", 0),
    case("decimal(38,0)", "9" * 38, "9" * 38),
    case("decimal(38,38)", "0." + "9" * 38 + "00", "0." + "9" * 38),
    case("decimal(38,38)", "1", NO),
    case("decimal(5,2)", "-0.00", "0.00"),
    case("decimal(5,2)", "1000.00", NO),
    case("decimal(5,2)", "1.2.00", NO),
    case("decimal(5,2)", "..00", NO),
    case("decimal(5,2)", "1.0e", NO),
    case("decimal(2,2)", "1.00", NO),
    case("decimal(3,0)", "1000", NO),
    case("decimal(5,2)", "+0005.", "5.00"),
    case("decimal(5,2)", "1.50", "1.50", values=["1.5", "2"]),
    case("decimal(10,2)", "1\u00a0234,5", "1234.50", decimal_mark=",", thousands=" "),
    case("decimal(10,2)", "1.234,5", "1234.50", decimal_mark=",", thousands="."),
    case("decimal(10,2)", "1.5", NO, decimal_mark=",", thousands="."),
    case("decimal(10,2)", "0.500", NO, decimal_mark=",", thousands="."),
    case("float64", "1.7976931348623157e308", 1.7976931348623157e308),
    case("float64", "1.8e308", NO),
    case("float64", "5e-324", 5e-324),
    case("float64", "1e-999", 0.0),
    case("float64", "0x10", NO),
    case("float64", "-2,5E-3", -0.0025, decimal_mark=","),
    case("date", "0001-01-01", "0001-01-01"),
    case("date", "0000-12-31", NO),
    case("date", "2000-02-29", "2000-02-29"),
    case("date", "1900-02-29", NO),
    case("date", "1.2.2026", "2026-02-01", format="%d.%m.%Y"),
    case("date", "20261231", "2026-12-31", format="%Y%m%d"),
    case("date", "2026131", NO, format="%Y%m%d"),
    case("date", "20454", "2026-01-01", format="epoch_days"),
    case("date", "-1", "1969-12-31", format="epoch_days"),
    case("date", "20454.5", NO, format="epoch_days"),
    case("timestamp", "19723.5", "2024-01-01T12:00:00", format="epoch_days"),
    case("timestamp", "-0.00000001", "1969-12-31T23:59:59.999136", format="epoch_days"),
    case("timestamp", "19723.333333333", NO, format="epoch_days"),
    case("timestamp", "19723.750000001", "2024-01-01T18:00:00", format="epoch_days", drop_extra_digits=True),
    case("date", "86400001", NO, format="epoch_ms"),
    case("date", "2025-12-31", NO, min="2026-01-01"),
    case("time", "23:59:59.999999", "23:59:59.999999"),
    case("time", "24:00", NO),
    case("time", "9.05", "09:05:00", format="%H.%M"),
    case("time", "3600000001", "01:00:00.000001", format="epoch_us"),
    case("time", "07:59", NO, min="08:00"),
    case("timestamp", "9999-12-31 23:59:59.999999", "9999-12-31T23:59:59.999999"),
    case("timestamp", "2026-03-01 10:20:30.123456000", "2026-03-01T10:20:30.123456"),
    case("timestamp", "3/1/2026 9:05", "2026-03-01T09:05:00", format="%m/%d/%Y %H:%M"),
    case("timestamp", "-1.5", "1969-12-31T23:59:58.500000", format="epoch_s"),
    case("timestamp", "253402300799999999", "9999-12-31T23:59:59.999999", format="epoch_us"),
    case("timestamp", "253402300800000000", NO, format="epoch_us"),
    case("timestamptz", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
    case("timestamptz", "0001-01-01T00:00:00+01", NO),
    case("timestamptz", "2026-01-31 10:00-0330", "2026-01-31T13:30:00Z"),
    case(
        "timestamptz", "01.03.2026 10:00:00.5 +05:45", "2026-03-01T04:15:00.500000Z", format="%d.%m.%Y %H:%M:%S.%f %z"
    ),
    case("timestamptz", "2026-03-01T00:00Z", NO, max="2026-03-01T02:00:00+03:00"),
    case("interval", "3 days", "P3D"),
    case("interval", "100:00:00.5", "P4DT4H0.5S"),
    case("interval", "1 day", "P1D", values=["24:00:00"]),
    case("interval", "25:00:00", NO, max="1 day"),
    case("bool", " N ", False),
    case("array(uint64)", " { 18446744073709551615 , +0 } ", [18446744073709551615, 0]),
    case("array(int32)", "{1,NULL}", NO),
    case("array(int32)", "{1,2]", NO),
    case("array(int32)", "{{1},{2}}", NO),
    case("array(text)", r'{a b, "c,\"d\\", "NULL",""}', ["a b", 'c,"d\\', "NULL", ""]),
    case("array(text)", r'["\u0416/", "\n"]', ["Ж/", "\n"]),
    case("array(text)", "{a,null}", NO),
    case("array(text)", r'["\ud800"]', NO),
    case("json", " 1e999 ", "1e999"),
    case("json", r'{ "a" : 1.10, "a": "\u0041" }', r'{ "a" : 1.10, "a": "\u0041" }'),
    case("json", r'"\ud83e\udd94 \\u0000"', r'"\ud83e\udd94 \\u0000"'),
    case("json", r'"\u0000"', NO),
    case("json", "\ufeff{}", NO),
    case("json", "[" * 500 + "]" * 500, "[" * 500 + "]" * 500),
    case("json", "[" * 501 + "]" * 501, NO),
    case("json", "[" * 100_000, NO),
    case("json", '"' + "[" * 600 + '"', '"' + "[" * 600 + '"'),
    case("json", '["' + "[" * 300_000 + '"]', '["' + "[" * 300_000 + '"]'),
    case("json", "{}", NO, json="array"),
    case("text", 'a\r\n\\.\n"b"\r', 'a\r\n\\.\n"b"\r'),
]


def wrong(project, cases, read_json):
    """The cases whose verdict is not the expected one."""
    mistakes = []
    for given, got in zip(cases, verdicts(project, [(c["column"], c["text"]) for c in cases]), strict=True):
        is_rejected = isinstance(got, tuple)
        if given["column"]["type"] == "json" and not is_rejected:
            got = read_json(got)
        if given["column"]["type"] == "timestamptz" and isinstance(got, str) and "value" in given:
            got, given = datetime.fromisoformat(got), {**given, "value": datetime.fromisoformat(given["value"])}
        if is_rejected != ("reject" in given) or (not is_rejected and got != given["value"]):
            mistakes.append((given, got))
    return mistakes


def test_the_published_cases(project):
    assert wrong(project, CASES, json.loads) == []


def test_the_edges_of_each_type(project):
    assert wrong(project, MORE, str) == []


def test_moments_that_are_nearly_in_the_usual_spelling(project):
    days = [f"{y}-{m:02}-{d:02}" for y in (2024, 2100) for m in range(14) for d in (0, 1, 28, 29, 30, 31, 32)]
    texts = [f"{day} 23:59:59Z" for day in days]
    clocks = ["00:00:00", "24:00:00", "23:60:00", "23:59:60", "10:20", "10:20:30.5", "10:20:30.1234567", "10:20:30."]
    offsets = ["Z", "+00", "-00:00", "-03", "+0545", "-15:59", "+16", "+03:60", ":00Z", "ZZ", ""]
    texts += [f"{y}-12-31T{clock}{offset}" for y in ("0999", "2026", "9999") for clock in clocks for offset in offsets]
    usual = "2026-10-11 12:13:14+00"
    texts += [usual[:n] + other + usual[n + 1 :] for n in range(len(usual)) for other in "- :T+./x6٣３"]
    shape = r"\d{4}-\d\d-\d\d[ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)"

    def instant(text):
        with suppress(ValueError, OverflowError):
            if re.fullmatch(shape, text, re.ASCII):
                return datetime.fromisoformat(text).astimezone(UTC).isoformat()
        return NO

    assert wrong(project, [case("timestamptz", text, instant(text)) for text in texts], str) == []


def test_local_times_round_every_change_of_the_clock(project):
    cases = []
    for zone, day in [
        ("America/New_York", "2026-03-08"),
        ("America/New_York", "2026-11-01"),
        ("Europe/Moscow", "2014-10-26"),
        ("Australia/Lord_Howe", "2026-04-05"),
        ("Australia/Lord_Howe", "2026-10-04"),
        ("America/Sao_Paulo", "2018-02-17"),
        ("America/Sao_Paulo", "2017-10-15"),
        ("Pacific/Apia", "2011-12-30"),
    ]:
        for minutes in range(-120, 27 * 60, 30):
            local = datetime.fromisoformat(day) + timedelta(minutes=minutes)
            instant = local.replace(tzinfo=ZoneInfo(zone), fold=1).astimezone(UTC)
            occurs = instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) == local
            cases.append(case("timestamptz", str(local), instant.isoformat() if occurs else NO, timezone=zone))
    assert wrong(project, cases, str) == []


def test_a_reason_names_the_value_the_rule_and_the_option(project):
    expected = [
        ({"type": "decimal(5,2)"}, "1.239", "`drop_extra_digits`"),
        ({"type": "decimal(5,2)"}, "12,50", "decimal_mark"),
        ({"type": "int32"}, "1 234", "`thousands`"),
        ({"type": "int16"}, "40000", "outside the range of int16 (-32768 to 32767)"),
        ({"type": "int16"}, "NA", "`nulls`"),
        ({"type": "date"}, "01/02/2026", "`format`"),
        ({"type": "date"}, "2026-02-30", "not a real day"),
        ({"type": "timestamp"}, "2026-03-01 10:20:30Z", "timestamptz"),
        ({"type": "timestamptz"}, "2026-03-01 10:20:30", "`timezone`"),
        ({"type": "timestamptz", "timezone": "America/New_York"}, "2026-03-08 02:30", "never occurs"),
        ({"type": "timestamptz", "timezone": "America/New_York"}, "9999-12-31 23:59:59", "9999 in UTC"),
        ({"type": "timestamptz"}, "2026-03-08Z", "no time of day"),
        ({"type": "int32", "max": 7}, "8", "above the `max` of 7"),
        ({"type": "decimal(9,8)"}, "1e-05", "has an exponent"),
    ]
    found = verdicts(project, [(column, text) for column, text, _ in expected])
    for (_, text, advice), (verdict, reason) in zip(expected, found, strict=True):
        assert verdict == REJECTED
        assert reason.startswith(f"'{text}' ")
        assert advice in reason


def test_a_number_past_the_limit_on_its_length_is_said_to_be(project):
    [(_, reason)] = verdicts(project, [({"type": "float64"}, "0" * 1000 + "1")])
    assert "over the limit of 1,000 bytes" in reason


PIECES = [
    *"0123456789" * 2,
    *"+-.,:eETZ \t\n\r\x0b\x0c\\\"'{}[]/",
    "\0",
    "٤",
    "Ё",
    "\u00a0",
    "\u2028",
    "null",
    "\\u",
    "d800",
    "9" * 20,
]


def mutated(rng, text):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        start = rng.randint(0, len(text))
        text = text[:start] + rng.choice([*PIECES, "", "", ""]) + text[start + rng.randint(0, 1) :]
    return text


def test_no_text_makes_a_load_raise_and_all_engines_agree(project_on):
    rng = random.Random(2026)
    seeds = [c for c in CASES + MORE if c["text"] and len(c["text"]) < 100 and "required" not in c["column"]]
    cases = [(seed["column"], mutated(rng, seed["text"])) for seed in seeds for _ in range(40)]
    cases += [(rng.choice(seeds)["column"], rng.choice(seeds)["text"]) for _ in range(2000)]
    first, *others = (verdicts(project_on(engine), cases) for engine in ENGINES)
    assert 0.1 < sum(isinstance(verdict, tuple) for verdict in first) / len(cases) < 0.9
    for other in others:
        assert [(given, a, b) for given, a, b in zip(cases, first, other, strict=True) if a != b] == []


def test_an_epoch_count_is_stored_exactly_or_rejected(project):
    rng, epoch, cases, expected = random.Random(31), datetime(1970, 1, 1), [], []
    day = 86_400 * 10**6
    for name, unit in {"epoch_days": day, "epoch_s": 10**6, "epoch_ms": 1000, "epoch_us": 1}.items():
        for step in (day, day // 8, 54 * 10**6, 86_400_000, 10**6, 1000, 1):
            for reach in (day, 50_000 * day, 700_000 * day) * 4:
                count = rng.randint(-reach, reach) // step * step // unit
                moment = epoch + timedelta(microseconds=count * unit)
                values = {
                    "date": moment.date().isoformat() if count * unit % day == 0 else REJECTED,
                    "timestamp": moment.isoformat(),
                }
                cases += [({"type": type_, "format": name}, str(count)) for type_ in values]
                expected += values.values()
    found = [REJECTED if isinstance(verdict, tuple) else verdict for verdict in verdicts(project, cases)]
    assert [(given, a, b) for given, a, b in zip(cases, found, expected, strict=True) if a != b] == []


def test_a_format_that_ends_in_utc_is_warned_of_in_another_zone(project):
    endings = ["Z", " UTC", " GMT+00:00", " MEZ"]
    columns = (f"c{n}: {{type: timestamptz, format: '%d.%m.%Y %H:%M{ending}'}}" for n, ending in enumerate(endings))
    project.contract(f"t: {{load: upsert, key: [c0], columns: {{{', '.join(columns)}}}}}")
    project.edit("name: test", "name: test\ntimezone: Europe/Berlin")
    project.write("t.csv", ["c0,c1,c2,c3", ",".join(f"01.01.2026 12:00{ending}" for ending in endings)])
    assert [warning.split()[4] for warning in project.run().warnings] == ["c0", "c1", "c2"]
    project.edit("c0: {", "c0: {timezone: UTC, ")
    project.call("rebuild", "t")
    assert project.table("t", "c0")[0][0].hour == 12


def test_a_format_with_fixed_digits_before_its_z_is_warned_of_unless_the_zone_is_utc(project):
    moment = "type: timestamptz, field: at, format: '%Y-%m-%dT%H:%M:%S.000Z'"
    columns = f"a: {{{moment}, timezone: Europe/Berlin}}, b: {{{moment}, timezone: Etc/UTC}}"
    project.contract(f"t: {{load: upsert, key: [a], columns: {{{columns}}}}}")
    project.write("t.csv", ["at", "2026-01-01T12:00:00.000Z"])
    assert [warning.split()[4] for warning in project.run().warnings] == ["a"]


def test_an_interval_limit_past_all_values_does_not_wrap_round(project):
    columns = "{id: {type: interval, max: 999999999 days}, v: {type: interval, min: 213503983 days}}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {columns}}}")
    project.write("t.csv", ["id,v", "1 day,", "2 days,1 day"])
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
