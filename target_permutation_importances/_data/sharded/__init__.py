"""A large table as shards that are summed where they lie, and a bounded set of example rows."""
