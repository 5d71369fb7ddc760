# A PostgreSQL table, followed through Debezium's flattened change events. See docs/debezium.md.
rowfate: 1
name: crm

tables:
  customers:
    source:
      type: kafka
      brokers: "${KAFKA_BROKERS:-localhost:9092}"
      topic: crm.public.customers
      # A tombstone may follow a delete. It has no value to load.
      tombstones: skip
    load: versions
    key: [id]
    # The place in the source's log. Two changes can share a millisecond, but not this.
    version: lsn
    deleted_when: {field: __deleted, values: [true]}
    columns:
      id: int64
      email: {type: text, required: true}
      balance: decimal(12,2)
      born_on: {type: date, format: epoch_days}
      call_after: {type: time, format: epoch_us}
      signed_up: {type: timestamp, format: epoch_us}
      last_seen: timestamptz
      lsn: {type: int64, field: __lsn}
      changed_at: {type: timestamptz, field: __source_ts_ms, format: epoch_ms}
