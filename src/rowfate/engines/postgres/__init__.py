"""PostgreSQL, and Greenplum as a variation. All SQL stays within PostgreSQL 9.4, which Greenplum 6 is."""
