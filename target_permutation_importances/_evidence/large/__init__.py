"""The scan of a large table: real sums over all its shards, and a null and a fit from a sample."""
