"""Source → STG."""
