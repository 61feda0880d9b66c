import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skradiomics import Region
from skradiomics.voxels import paint_voxels, voxel_table
from tests.helpers import AFFINE, nifti, phantom

IMAGE, MASK = phantom()
REGION = Region(nifti(IMAGE), nifti(MASK))


def test_a_target_loses_the_same_voxels_as_the_image():
    target = Region(nifti(-IMAGE), nifti((IMAGE > 50).astype(np.uint8)))
    table = voxel_table(pd.Series({"A": REGION, "B": None}), pd.Series({"A": target, "B": None}))
    kept = IMAGE[(MASK > 0) & (IMAGE > 50)]
    assert_array_equal(table.voxels["intensity"], kept)
    assert_array_equal(table.target, -kept)
    assert table.n_left_out.to_dict() == {"A": MASK.sum() - len(kept)}
    with pytest.raises(ValueError, match="not on the scan's grid"):
        voxel_table([REGION], [Region(IMAGE)])


@pytest.mark.parametrize("level", [100, 999])
def test_a_painted_part_saves_on_the_scans_grid_even_if_it_is_empty(tmp_path, level):
    [painted] = paint_voxels([REGION], lambda p: p.mask & (p.image > level), part="hot")["region"]
    painted.save(tmp_path / "hot.nii.gz")
    saved = nibabel.load(tmp_path / "hot.nii.gz")
    assert_array_equal(saved.affine, AFFINE)
    assert_array_equal(saved.dataobj, MASK * (level < IMAGE))
    assert painted.load().parts["hot"].sum() == (IMAGE[MASK > 0] > level).sum()
