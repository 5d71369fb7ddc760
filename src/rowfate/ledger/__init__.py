"""What rowfate remembers, in the schema `rowfate` of the warehouse. Records are only ever appended."""
