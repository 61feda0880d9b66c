import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from skradiomics.harmonization import ComBat
from tests.estimators import Case


class FirstColumnGivesSite:
    """Adds a site column to an array: whether its first value is above 1."""

    def _validate(self, X, reset):
        values = validate_data(self, X, reset=reset, dtype=float)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(values.shape[1])])
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index, names).assign(site=values[:, 0] > 1)

    def transform(self, X):
        return np.asarray(super().transform(X))


CASES = {ComBat: Case({"unseen": "passthrough"}, adapter=FirstColumnGivesSite)}
