"""Seeded sample data for the two example pipelines.

The generators are here. Each place they can write to has a module of its own, so that only its driver
is imported: `files`, `postgres`, `staged` and `topic`. `contracts` gives the matching pipeline files.
"""

from rowfate.samples.basics import Tally
from rowfate.samples.bookings import Bookings
from rowfate.samples.orders import Orders

__all__ = ["Bookings", "Orders", "Tally"]
