import numpy as np
import pandas as pd

from skradiomics import QuantletTransformer, RadiomicsExtractor, Region
from skradiomics.parts import PerLabel, PoolLesions, TumorBurden
from tests.estimators import Case


def three_lesions(seed, shape=(24, 12, 10)):
    """Return an image, and a map of three separate lesions, numbered along the first axis."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, dtype=np.uint8)
    for number, size in enumerate(rng.permutation([3, 4, 5])):
        labels[8 * number + 1 : 8 * number + 1 + size, 2:9, 2:8] = number + 1
    return rng.gamma(3, size=shape) * (1 + labels), labels


def cohort():
    regions = [Region(*three_lesions(seed)) for seed in range(6)]
    return pd.DataFrame({"region": regions}), np.arange(6) % 2


CASES = {
    PerLabel: [
        Case({"extractor": RadiomicsExtractor("stat")}, cohort),
        Case({"extractor": QuantletTransformer(4), "labels": {"a": [1, 2], "b": 3}}, cohort),
    ],
    PoolLesions: [
        Case({"extractor": RadiomicsExtractor("stat")}, cohort),
        Case({"extractor": QuantletTransformer(4), "how": ["max", "std"], "by": "labels"}, cohort),
    ],
    TumorBurden: Case(data=cohort),
}
