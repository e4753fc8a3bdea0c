"""The scan: shuffle the target against histograms, explain what is found, and scan the rest."""
