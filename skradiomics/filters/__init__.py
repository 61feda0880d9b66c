"""The convolutional filters of the Image Biomarker Standardisation Initiative (IBSI-2)."""

from ._base import BaseFilter
from ._fourier import Riesz, Simoncelli
from ._gabor import Gabor
from ._separable import Laws, LoG, Mean, Wavelet

__all__ = ["BaseFilter", "Gabor", "Laws", "LoG", "Mean", "Riesz", "Simoncelli", "Wavelet"]
