"""Tables larger than memory: read in batches through their own library, and kept as a byte a cell."""
