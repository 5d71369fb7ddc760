"""Questions about a warehouse. Only `checking` writes, and only to the ledger."""
