"""The one reader of text: labels, numbers and dates as people write them. pandas does the parsing."""
