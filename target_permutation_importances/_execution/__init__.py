"""The one run loop, with its workers, progress display and checkpoints."""
