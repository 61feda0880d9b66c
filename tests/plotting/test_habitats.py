import numpy as np
import pytest
from numpy.testing import assert_allclose

from skradiomics import Region
from skradiomics.parts import Habitats
from skradiomics.plotting import plot_habitats
from skradiomics.preprocessing import Resample


def test_a_habitat_has_one_colour_in_the_picture_the_legend_and_every_patient():
    X = [Region(np.array([[1, 2, 3, 3]] * 2)), Region(np.array([[2, 2, 2, 1]] * 2))]
    maps = Habitats().fit(X).masks(X)["habitats"]
    full, partial = (plot_habitats(*pair).axes[0] for pair in zip(X, maps, strict=True))
    assert [text.get_text() for text in full.get_legend().texts] == ["1: 25%", "2: 25%", "3: 50%"]
    colours = np.array([patch.get_facecolor()[:3] for patch in full.get_legend().get_patches()])
    for ax, numbers in (full, [0, 1, 2, 2]), (partial, [1, 1, 1, 0]):
        drawn = ax.images[-1]
        assert_allclose(drawn.to_rgba(drawn.get_array())[0, :, :3], colours[numbers])
        ax.figure.canvas.draw()


def test_a_scan_is_no_map():
    scan = Region(np.array([[0.5, 2.5]]))
    with pytest.raises(ValueError, match="The scan comes first"):
        plot_habitats(scan, scan)


def test_the_legend_has_the_fractions_after_resampling():
    # Interpolation makes a habitat between the stripes, which no voxel of the scan has.
    scan = Region(np.tile([0.0, 0, 9, 9], (8, 4)), spacing=3)
    X = Resample(1).fit_transform([scan])
    habitats = Habitats().fit(X)
    legend = plot_habitats(scan, habitats.masks(X).iloc[0, 0]).axes[0].get_legend()
    fractions = habitats.transform(X).filter(like="fraction").iloc[0]
    expected = [f"{number}: {share:.0%}" for number, share in enumerate(fractions, 1)]
    assert [text.get_text() for text in legend.texts] == expected


def test_a_channel_without_a_mask_is_cut_through_the_lesion():
    image = np.random.default_rng(0).normal(size=(30, 30, 30))
    mask = np.zeros(image.shape, dtype=bool)
    mask[3:9, 20:26, 4:10] = True
    X = [Region(image, mask)]
    habitats = Habitats(2).fit(X).masks(X).iloc[0, 0]
    for panel in plot_habitats(Region(image), habitats).axes:
        assert panel.images[1].get_array().count() == 36
