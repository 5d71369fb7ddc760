rowfate: 1
name: sales
tables:
  shops:
    load: upsert
    key: [shop]
    columns: {shop: int32}
  clerks:
    load: upsert
    key: [clerk]
    columns: {clerk: int32}
  sales:
    load: upsert
    key: [sale]
    columns: {sale: int32, shop: int32}
    references:
      - {columns: [shop], table: shops, backfill: true}
