"""The scan, for every table and every question. docs/architecture.md follows the data through its files."""
