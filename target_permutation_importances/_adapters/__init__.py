"""Other people's conventions: scikit-learn's selectors, and the interface of `BorutaShap`."""
