"""ClickHouse: embedded, a server or a cluster, all with the same SQL."""
