"""The work that is timed. Each function runs in a process of its own, which imports only its module."""
