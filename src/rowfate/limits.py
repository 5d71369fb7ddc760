"""The sizes past which input is rejected or refused, the same on every engine."""

#: A CSV record, a JSON Lines line, a JSON document or one staged value.
ROW_BYTES = 16 * 2**20
#: The text of a number, date, time, interval or UUID. PostgreSQL raises on far longer ones.
SCALAR_BYTES = 1000
#: All text columns of a key together. A PostgreSQL index entry holds about 2,700 bytes.
KEY_BYTES = 2000
#: ClickHouse's parser stops at 1,024 levels.
JSON_DEPTH = 500
#: Columns of a contract's table. A PostgreSQL SELECT has 1,664 at most, and parsing needs four for each.
COLUMNS = 300
#: Fields of a landed STG table. A PostgreSQL row has room for about 330 values that are too short to move out.
FIELDS = 320
#: A packed file may unpack to this many times its size, or to UNPACKED_BYTES, whichever is more.
UNPACKED_RATIO = 200
UNPACKED_BYTES = 2**30
#: PostgreSQL cuts longer names short.
NAME_BYTES = 63
