"""What the target does along each column that was found, and whether it still does so on later rows."""
