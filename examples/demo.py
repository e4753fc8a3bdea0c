"""The main job: from a raw frame, through the columns that matter and their signals, to a short list and its curve."""

import numpy as np
import pandas as pd

import target_permutation_importances as tpi

X, y = tpi.load_data()  # Breast cancer
rng = np.random.default_rng(2026)
X = X.assign(**{f"shuffled {name}": rng.permutation(X[name]) for name in X.columns[:10]})
X["mean texture"] = X["mean texture"].mask(rng.random(len(X)) < 0.2)
X["clinic"] = rng.choice(["north", "south", "east"], len(X))
X["visit"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1000, size=len(X)), "D")
X["patient id"] = rng.permutation(len(X))

print("Which columns are related to the diagnosis?\n")
selection = tpi.select(X, y)
print(selection)
print("\nRejected:", selection.rejected)

print("\nWhat does the strongest one do?\n")
print(selection.effects.head(10).to_string(index=False, float_format="{:.2f}".format))

print("\nHow many different things matter, and which columns can stand for each?\n")
print(tpi.signals(X, y))

print("\nWhich of them does a model need?\n")
short = tpi.shortlist(X, y)
print(short)

print("\nThe score at each size\n")
print(short.curve.drop(columns="features").to_string(index=False, float_format="{:.3f}".format))
