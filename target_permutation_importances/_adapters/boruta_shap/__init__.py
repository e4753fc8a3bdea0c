"""The interface of the `BorutaShap` package, and all that only it needs."""
