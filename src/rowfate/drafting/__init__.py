"""`rowfate init`: a first pipeline file, from what a source holds.

`files`, `postgres` and `staged` each look at one kind of source and give a Draft, which `writing` spells.
"""
