"""The main job, on breast cancer data with useless columns added."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import target_permutation_importances as tpi

X, y = tpi.load_data()
rng = np.random.default_rng(2026)
X = X.assign(**{f"shuffled {name}": rng.permutation(X[name]) for name in X.columns[:10]})
X["patient id"] = rng.permutation(len(X))

print("Importances of a random forest, less what it gives to a shuffled target\n")
table = tpi.compute(RandomForestClassifier, {"n_estimators": 50}, {}, X, y)
table = table.sort_values("importance", ascending=False).iloc[:, :4]
print(table.to_string(index=False, max_rows=16, float_format="{:.3f}".format))

print("\nWhich columns matter? The built-in forest also takes text\n")
selection = tpi.select(X.assign(record=[f"R{number}" for number in X["patient id"]]), y)
print(selection)
print("\nTentative:", selection.tentative)
print("Rejected:", selection.rejected)
