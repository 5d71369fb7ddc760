rowfate: 1
name: test
source: {type: files, root: data}
tables:
  parent: {load: snapshot, key: [id], columns: {id: int32}}
  t:
    load: upsert
    key: [id]
    version: ver
    deleted_when: {field: op, values: [d]}
    columns: {id: int32, ver: int32, v: int16, tags: array(int32), parent_id: int32}
    references: [{columns: [parent_id], table: parent, on_missing: hold}]
  h: {load: versions, key: [id], version: ver, columns: {id: int32, ver: int32, note: text, at: timestamp}}
