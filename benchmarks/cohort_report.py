"""The time and size of the cohort report on 3,000 generated cases, beside the check alone."""

import time

from skradiomics.cohort import check_cohort
from skradiomics.datasets import make_lesions
from skradiomics.region import clear_cache
from skradiomics.report import cohort_report

X, _ = make_lesions(3000, random_state=0)
start = time.process_time()
check_cohort(X)
clear_cache()
middle = time.process_time()
page = cohort_report(X).html
end = time.process_time()
print(f"check_cohort {middle - start:.1f} s, cohort_report {end - middle:.1f} s")
print(f"{len(page.encode()) / 1e6:.1f} MB")
