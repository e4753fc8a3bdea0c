"""A file for each public method, which reads from top to bottom: check, run, decide, return."""
