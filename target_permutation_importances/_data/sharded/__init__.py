"""A table as shards that are summed where they lie, and a bounded set of example rows. A small table is one shard."""
