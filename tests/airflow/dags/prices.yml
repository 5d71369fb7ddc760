rowfate: 1
name: prices
source: {type: files, root: "${PRICES_ARE_NOT_HERE}"}
tables:
  prices:
    load: snapshot
    key: [item]
    columns: {item: text, price: int32}
