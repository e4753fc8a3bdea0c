"""Data that breaks the method: leaks, sorted files, repeated rows, series and groups. No check changes a decision."""
