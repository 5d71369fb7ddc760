import pytest

from rowfate.report import charts
from tests.support import browser as chromium

HOSTILE = "</pre><img src=x.png onerror=alert(1)><script>document.title=1</script>"
LONG_NAME = "a_table_with_a_name_far_too_long_for_any_phone_screen"


@pytest.fixture(scope="module")
def browser(require, tmp_path_factory):
    require(chromium.missing())
    with chromium.Browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def report(project, *options):
    assert project.cli("report", "pipeline.yml", "-o", "out/page.html", *options).status == 0
    return project.folder / "out/page.html"


def test_no_samples_leaves_out_every_staged_value(project):
    project.contract("""
        p: {load: upsert, key: [id], columns: {id: text}}
        t:
          load: upsert
          key: [id]
          strict_fields: true
          columns: {id: text, n: int32, p: text, q: text}
          references: [{columns: [p], table: p, on_missing: hold}, {columns: [q], table: p, on_missing: warn}]
        refused: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}
        headless: {load: upsert, key: [id], columns: {id: int32}}
    """)
    row = {"id": "1", "n": 1, "p": None, "q": None}
    faults = [{"n": "secret-reject"}, {"id": "2", "p": "secret-held"}, {"q": "secret-warned"}, {"secret-field": 1}]
    project.write("t.jsonl", [row | fault for fault in faults])
    project.write("refused.csv", ["id", "secret-refusal"])
    project.write("headless.csv", ["secret-header,2", "3,4"])
    project.run(full=True)

    whole = report(project).read_text()
    assert [k for k in ("reject", "held", "warned", "field", "refusal", "header") if f"secret-{k}" not in whole] == []
    bare = report(project, "--no-samples").read_text()
    assert "secret" not in bare
    assert "2 tables need attention" in bare and "is not a valid int32" in bare


def test_the_page_in_a_browser(project_on, browser):
    project = project_on("embedded")
    project.contract(f"""
        t: {{load: upsert, key: [id], columns: {{id: int32}}}}
        {LONG_NAME}:
          load: upsert
          key: [id]
          max_rejects: 0
          columns: {{id: int32}}
          references: [{{columns: [id], table: t}}]
    """)
    for day in range(3):
        project.write(f"t/{day}.csv", ["id", "1", "2"])
        project.run(table="t")
    project.write("t/<i>.csv", ["id", *map(str, range(50)), HOSTILE, "W" * 500])
    project.write(f"{LONG_NAME}.csv", ["id", HOSTILE])
    project.run(load_id="<u>batch</u>")
    page, colours = report(project), set()

    for width, scheme in ((1200, "light"), (761, "light"), (360, "dark"), (320, "light")):
        browser.open(page, width=width, scheme=scheme)
        browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        # A card clips what is too wide for it, so the page's own width would not tell.
        too_wide = "[...document.querySelectorAll('html, .card')].filter(e => e.scrollWidth > e.clientWidth).length"
        assert browser.evaluate(too_wide) == 0, width
        colours.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2

    assert browser.evaluate("document.querySelectorAll('script, img, u').length") == 0
    for section in ("verdict", "rejects"):
        assert HOSTILE in browser.evaluate(f"document.getElementById('{section}').innerText")
    assert [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    assert browser.evaluate("document.querySelector('#verdict h2').innerText") == "1 table needs attention"
    assert "read 52 rows, far above the usual 2" in browser.evaluate("document.querySelector('.marked').innerText")

    # Were a script ever to get in, the page's policy would not run it.
    injected = "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
    assert browser.evaluate(f"{injected}; window.ran") is None


def test_names_fit_their_boxes_in_the_graph_and_differ_there(project_on, browser):
    project = project_on("postgres")
    names = [
        "DWH_MOVEMENT_MONTHLY",
        "ДВИЖЕНИЕ_ТОВАРОВ_МЕСЯЦ",
        "движение_товаров_за_год",
        "m" * 30,
        "2026080908090809_0",
    ]
    names += ["boarding_passes", "sales_order_lines_by_day_eu", "sales_order_lines_by_day_us"]
    table = "load: upsert, key: [id], columns: {id: int32}"
    project.contract("\n".join(f"'{name}': {{{table}}}" for name in names))
    browser.open(report(project), width=1200, scheme="light")
    labels = "[...document.querySelectorAll('.wide .node text:not(.state)')]"
    assert max(browser.evaluate(f"{labels}.map(e => e.getBBox().x + e.getBBox().width)")) < 178
    shown = set(browser.evaluate(f"{labels}.map(e => e.textContent)"))
    assert len(shown) == len(names) and "boarding_passes" in shown


def test_a_report_does_not_replace_the_pipeline_file(project_on):
    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    assert project.cli("report", "pipeline.yml", "-o", project.file).status == 2
    assert project.file.read_text().startswith("rowfate: 1")


def test_held_rows_whose_parent_has_come_are_shown_as_ready(project_on):
    project = project_on("embedded")
    project.contract("""
        p: {load: upsert, key: [id], columns: {id: int32}}
        t: {load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], table: p, on_missing: hold}]}
    """)
    project.write("p/1.csv", ["id", "0"])
    project.write("t/1.csv", ["id", "1", "2"])
    project.run()
    assert "2 waiting" in report(project).read_text()
    project.write("p/2.csv", ["id", "1", "2"])
    project.run(table="p")
    page = report(project).read_text()
    assert "2 to load" in page and "2 waiting" not in page


def test_a_dash_prints_the_page(project_on):
    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    page = project.cli("report", "pipeline.yml", "-o", "-").out
    assert page.startswith("<!doctype html>") and page.endswith("</html>\n")
    assert project.cli("report", "pipeline.yml", "-o", "-", "--json").status == 2
    assert not (project.folder / "-").exists()


def test_a_rebuild_does_not_flatten_the_chart_of_loads(project_on):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for day in range(3):
        project.write(f"t/{day}.csv", ["id", *(f"{day}{number}" for number in range(10))])
        project.run()
    project.call("rebuild", "t")
    chart = charts.volumes(project.call("history").tables["t"].loads)
    assert chart.ticks[0] == "12"
    assert [round(column.slices[0].size) for column in chart.columns] == [83, 83, 83, 100]
