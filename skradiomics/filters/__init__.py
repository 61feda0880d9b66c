"""The convolutional filters of the Image Biomarker Standardisation Initiative (IBSI-2).

The names that `__all__` leaves out serve the package's other layers.
"""

from ._base import BaseFilter as BaseFilter
from ._fourier import Riesz, Simoncelli
from ._gabor import Gabor
from ._image import LazyImage as LazyImage
from ._image import RegionImage as RegionImage
from ._separable import Laws, LoG, Mean, Wavelet

__all__ = ["Gabor", "Laws", "LoG", "Mean", "Riesz", "Simoncelli", "Wavelet"]
