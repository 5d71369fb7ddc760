"""`demo`: makes an ordinary project of sample data, and loads it day by day."""

from rowfate.demo.tour import Demo, run_demo

__all__ = ["Demo", "run_demo"]
