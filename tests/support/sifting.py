"""Watches how a load makes its first work table."""

import re


def sifts(project, sign="The quick way"):
    """Run, and return for each try at sifting whether its SQL had this sign of the quick way."""
    tries, ask = [], project.engine.ask

    def listen(sql):
        if re.search(r"(?m)^CREATE (TEMPORARY )?TABLE \S*typed_", sql):
            tries.append(sign in sql)
        return ask(sql)

    project.engine.ask = listen
    assert project.run().status == "ok"
    project.engine.ask = ask
    return tries
