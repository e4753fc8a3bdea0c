"""Checked input, bins and shuffles."""
