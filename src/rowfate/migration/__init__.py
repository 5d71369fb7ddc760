"""Brings the warehouse in line with the contract: `plan`, `apply` and `rebuild`."""
