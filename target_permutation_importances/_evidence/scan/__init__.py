"""The scan. Data passes through `targets`, `sums`, `statistics`, `null` and `procedure`, in that order."""
