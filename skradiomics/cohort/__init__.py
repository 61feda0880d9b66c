"""From a spreadsheet to a DataFrame of Regions."""

from ._check import check_cohort
from ._dicom import scan_dicom
from ._read import read_cohort
from ._write import write_sheet

__all__ = ["check_cohort", "read_cohort", "scan_dicom", "write_sheet"]
