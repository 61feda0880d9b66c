from skradiomics.features import PyRadiomicsExtractor, RadiomicsExtractor
from skradiomics.filters import LoG, Wavelet
from tests.estimators import Case

CASES = {
    PyRadiomicsExtractor: Case({"params": {"binCount": 16}}),
    RadiomicsExtractor: [
        Case(),
        Case({"families": ["stat", "cm"], "filters": [LoG(4), Wavelet(band="LLH")]}),
    ],
}
