"""STG → ODS, written once as portable SQL. Rows never pass through Python.

A load is `pending` (what to read) → `classify` (typed values and a verdict) → `decide` (fates) → `gate`
(may it be published?) → `publish`. `load` runs those steps for a table, and `schedule` for a pipeline.
"""
