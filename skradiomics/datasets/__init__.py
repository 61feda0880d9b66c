"""Generated cohorts with a known truth."""

from ._lesions import make_lesions

__all__ = ["make_lesions"]
