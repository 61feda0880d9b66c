import numpy as np
import pandas as pd

from skradiomics import Region
from skradiomics.cohort import check_cohort
from tests.helpers import phantom


def test_every_case_and_every_problem_is_reported_at_once():
    image, mask = phantom()
    parts = mask.copy()
    parts[0, 0, 0] = 1
    cases = {
        "sound": Region(image, mask, spacing=(1, 1, 3)),
        "parts": Region(np.where(image < 9, np.nan, image), parts, spacing=(1, 1, 3)),
        "units": Region(image * 900, mask, spacing=(1, 1, 9)),
        "empty": Region(image, mask * 0),
        "lost": Region("lost.nii"),
    }
    report = check_cohort(pd.DataFrame({"ct": cases, "age": 60}))
    inside = image[mask > 0]
    assert report.loc["sound"].tolist() == [
        *("ct", 12, 14, 9, 1, 1, 1, 3, mask.sum(), 3 * mask.sum(), 1),
        *(inside.min(), inside.mean(), inside.max(), "", ""),
    ]
    assert report.loc["parts", "notes"] == (
        f"2 separate parts; touches the image's edge; {(inside < 9).sum()} voxels left out "
        "(not finite, or re-segmented)"
    )
    assert "voxel size differs" in report.loc["units", "notes"]
    assert "another scale" in report.loc["units", "notes"]
    assert "empty" in report.loc["empty", "problem"]
    assert "lost.nii" in report.loc["lost", "problem"]
