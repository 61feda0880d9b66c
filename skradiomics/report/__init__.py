"""Reports on a cohort and on a comparison, each one self-contained HTML file."""

from ._cohort import cohort_report
from ._comparison import comparison_report
from ._page import Report

__all__ = ["Report", "cohort_report", "comparison_report"]
