"""What users get back: objects, tables, plots and files."""
