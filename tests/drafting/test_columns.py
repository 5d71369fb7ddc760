"""A drafted type reads every value that was seen, and changes the meaning of none."""

import pytest


def column_file(*values, delimiter=";"):
    return "".join(f'{at}{delimiter}"{value}"\n' for at, value in enumerate(["c", *values])).replace("0", "id", 1)


@pytest.mark.parametrize(
    ("values", "type_", "options"),
    [
        (["1", " -20 ", ""], "int64", {}),
        (["0", "1"], "int64", {}),
        (["1 234", "12"], "int64", {"thousands": " "}),
        (["18446744073709551615"], "uint64", {}),
        (["18446744073709551615", "-1"], "text", {}),
        (["40817810099910004312"], "text", {}),
        (["10", "007"], "text", {}),
        (["+79161234567"], "text", {}),
        (["12E3", "45E1"], "text", {}),
        (["1.5", "0.25", "3"], "decimal(18,2)", {}),
        (["0.125", "1.234"], "decimal(18,3)", {}),
        (["1\u00a0234,5", "12"], "decimal(18,2)", {"decimal_mark": ",", "thousands": " "}),
        (["1.234,56"], "decimal(18,2)", {"decimal_mark": ",", "thousands": "."}),
        (["1,234,567", "1,234"], "int64", {"thousands": ","}),
        (["1234567890123456.78"], "decimal(38,2)", {}),
        (["0.1234567890123456789"], "decimal(38,19)", {}),
        (["10.357019999999999"], "float64", {}),
        (["1e-5", "2"], "float64", {}),
        (["1.5e999"], "text", {}),
        (["10.0.0.1", "192.168.100.200"], "text", {}),
        (["192.168.100.101", "10.200.100.255"], "text", {}),
        (["1.234.100.200", "12.345.678"], "int64", {"decimal_mark": ",", "thousands": "."}),
        (["Yes", "no"], "bool", {}),
        (["F"], "text", {}),
        (["2024-02-29"], "date", {}),
        (["2024-02-29", "2025-02-29"], "text", {}),
        (["2024-01-31", "2024-01-31T09:00"], "timestamp", {}),
        (["2024-01-31 09:00:00+03"], "timestamptz", {}),
        (["2024-01-31 09:00:00+03", "2024-01-31 09:00:00"], "text", {}),
        (["2024-01-31 09:00:00.123456789"], "timestamp", {"drop_extra_digits": True}),
        (["1.2.2024", "31.12.2024"], "date", {"format": "%d.%m.%Y"}),
        (["01/02/2024", "12/31/2024"], "date", {"format": "%m/%d/%Y"}),
        (["31/01/2024 9:05"], "timestamp", {"format": "%d/%m/%Y %H:%M"}),
        (["2024/01/31 09:05:00.5 +0300"], "timestamptz", {"format": "%Y/%m/%d %H:%M:%S.%f %z"}),
        (["09:05", "23:59:59"], "time", {}),
        (["9:05"], "time", {"format": "%H:%M"}),
        (["09:05:00", "30:00:00", "2 days"], "interval", {}),
        (["123E4567-e89b-12d3-a456-426614174000"], "uuid", {}),
        (["{1,3}", "{}"], "array(int64)", {}),
        (["[1.5]", "{}"], "json", {}),
        (["[draft]"], "text", {}),
    ],
)
def test_type(draft, values, type_, options):
    column = draft(column_file(*values)).table.column("c")
    defaults = {"decimal_mark": ".", "thousands": None, "format": None, "drop_extra_digits": False}
    assert str(column.type) == type_
    assert {name: getattr(column, name) for name in defaults} == defaults | options


@pytest.mark.parametrize(
    ("values", "choices"),
    [
        (["01/02/2024", "03/04/2024"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["1.234", "56"], ["decimal(18,3)", 'thousands: "."']),
        (["1,234"], ["decimal(18,3)", 'thousands: ","']),
    ],
)
def test_a_value_with_two_meanings_stays_text_and_both_are_offered(draft, values, choices):
    drafted = draft(column_file(*values))
    [doubt] = drafted.doubts
    assert drafted.types["c"] == "text"
    assert all(choice in doubt for choice in choices)
    assert f"# CHECK: {values[0]!r} has two meanings" in drafted.text


def test_other_columns_settle_two_meanings_and_the_guess_is_marked(draft):
    drafted = draft("id;sent;due;price;count\n1;01/02/2024;12/31/2024;2,5;1.234\n")
    assert drafted.table.column("sent").format == "%m/%d/%Y"
    assert (drafted.types["count"], drafted.table.column("count").thousands) == ("int64", ".")
    assert "guess: '01/02/2024' is read with month first" in drafted.text
    assert "guess: '1.234' is read with a decimal comma" in drafted.text


def test_columns_that_disagree_settle_nothing(draft):
    drafted = draft("a,b,c\n31/01/2024,01/31/2024,01/02/2024\n")
    assert drafted.types == {"a": "date", "b": "date", "c": "text"}


@pytest.mark.parametrize(("value", "type_"), [("01.02.2024", "date"), ("1.234", "decimal(18,3)")])
def test_an_overwhelming_custom_is_followed_and_marked(draft, value, type_):
    drafted = draft(column_file(value, delimiter=","))
    assert drafted.types["c"] == type_
    assert f"guess: {value!r} is read with" in drafted.text


@pytest.mark.parametrize(
    ("values", "merged"),
    [
        (["3.9", "3.1", "3.10"], "'3.1' and '3.10'"),
        (["2,0", "2,00"], "'2,0' and '2,00'"),
        (["5", "5.00", "50.0"], None),
        (["1,000.0", "1,000.00"], None),
    ],
)
def test_texts_that_become_one_number_are_pointed_out(draft, values, merged):
    doubts = [doubt for doubt in draft(column_file(*values)).doubts if "the same number" in doubt]
    assert [merged in doubt for doubt in doubts] == ([True] if merged else [])


def test_one_late_misfit_keeps_a_column_text_and_is_named(draft):
    drafted = draft(column_file(*range(5000), "see note"))
    assert drafted.types["c"] == "text"
    assert "would be int64 but for 1 distinct value, such as 'see note'" in drafted.doubts[0]


def test_dates_that_no_format_reads_are_pointed_out(draft):
    assert "look like dates" in draft(column_file("31.12.24")).doubts[0]


def test_null_texts_are_those_that_stand_among_typed_values(draft):
    drafted = draft("id,n,day,remark\n1,NA,2024-01-31,None\n2,5,0000-00-00,\\N\n3,-,,fine\n")
    assert drafted.table.source.nulls == ("-", "0000-00-00", "NA", "\\N")
    assert drafted.types == {"id": "int64", "n": "int64", "day": "date", "remark": "text"}
    assert "'None' in remark stays text" in drafted.text


def test_namibia_is_not_null(draft):
    drafted = draft("country,gdp\nDE,4\nNA,1\nKP,NA\n")
    assert (drafted.table.source.nulls, drafted.table.key) == ((), ("country",))
    assert "looks like a code in country" in drafted.doubts[0]


@pytest.mark.parametrize(
    ("content", "key", "doubt"),
    [
        ("price,name,userId\n1.5,a,1\n2.5,b,2\n", ("userId",), None),
        ("order_id,amount,line_no\n1,1.5,1\n1,2.5,2\n2,3.5,1\n", ("order_id", "line_no"), None),
        ("note,city,day\n,A,2024-01-01\nx,A,2024-01-02\ny,B,2024-01-01\n", ("city", "day"), None),
        ("id,s\n1,a\n1,a\n2,b\n", ("id",), "1 row repeated whole"),
        ("id,s\n1,a\n1,b\n2,a\n3,a\n4,a\n", ("id", "s"), "write key: [id]"),
        ("id,s\n1,a\n,b\n3,c\n", ("s",), "id looks like the key, but is empty"),
        ("id,s,note\n1,a,\n1,a,x\n2,a,\n2,b,\n" + "".join(f"1{n},a,\n" for n in range(9)), ("id",), "2 rows"),
        ("a,b\n1,\n,2\n", ("a",), "no column is always filled"),
        ("a,b\n", ("a",), "there are no rows"),
    ],
)
def test_key(draft, content, key, doubt):
    drafted = draft(content)
    assert drafted.table.key == key
    assert [doubt in each for each in drafted.doubts] == ([True] if doubt else [])
