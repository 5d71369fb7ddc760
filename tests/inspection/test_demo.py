import shlex


def test_the_demo_its_suggestions_and_a_second_run(project_on):
    project = project_on("embedded")
    folder, users_warehouse = project.folder / "my demo", project.folder / "warehouse"
    first = project.cli("demo", "--dir", folder.name)
    assert first.status == 0, first.err
    assert not users_warehouse.exists()
    assert "held" in first.out
    assert "far above the usual" in (folder / "report.html").read_text()

    contract = folder / "bookings.yml"
    edited = contract.read_text().replace('amount: {type: "decimal(10,2)", req', 'amount: {type: "decimal(14,3)", req')
    contract.write_text(edited)
    enter, *commands = [shlex.split(line, comments=True) for line in first.out.partition("Then try:\n")[2].splitlines()]
    assert enter == ["cd", "my demo"]
    project.folder, project.url = folder, ".rowfate/warehouse"
    done = {words[1]: project.cli(*words[1:]) for words in commands if words}
    assert {name: each.status for name, each in done.items()} == dict.fromkeys(
        ["status", "rejects", "trace", "sql", "replay"], 0
    )
    assert "CURRENT" in done["trace"].out and "SUPERSEDED" in done["trace"].out
    assert "Arrived" in done["sql"].out
    assert "99999999999.00" in done["rejects"].out
    assert "99999999999.00" not in project.cli("rejects", "bookings.yml", "bookings").out

    (folder / "data/bookings/day-0005.csv").write_text("book_ref,book_date,total_amount,event_ts\nX,2026-06-05,1,\n")
    again = project.cli("demo", "--dir", ".", "--json").json
    read = {name: table["read"] for name, table in again["pipelines"]["bookings"]["tables"].items() if table["read"]}
    assert read == {"bookings": 1}
    assert contract.read_text() == edited


def test_the_demo_leaves_a_strangers_files_alone(project_on):
    project = project_on("embedded")
    (project.folder / "report.html").write_text("mine")
    refused = project.cli("demo", "--dir", ".")
    assert (refused.status, [path.name for path in project.folder.iterdir()]) == (2, ["report.html"])
    assert "report.html, which the demo did not make" in refused.err
    assert project.cli("demo", "--dir", "report.html").status == 2
    assert (project.folder / "report.html").read_text() == "mine"
