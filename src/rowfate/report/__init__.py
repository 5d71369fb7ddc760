"""`report`: one HTML page that needs no network and runs no script."""

from rowfate.report.page import render, write_report

__all__ = ["render", "write_report"]
