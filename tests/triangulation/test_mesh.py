import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.measure import points_in_poly

from skradiomics.triangulation import BernsteinTransformer
from skradiomics.triangulation._mesh import triangulate

ROW, COLUMN = np.mgrid[-100:100, -100:100]
RADIUS, ANGLE = np.hypot(ROW, COLUMN), np.arctan2(ROW, COLUMN)
SHAPES = {  # each with its number of parts less its number of holes
    "square": (RADIUS >= 0, 1),
    "star": (60 + 30 * np.cos(5 * ANGLE) > RADIUS, 1),
    "ring": ((RADIUS < 90) & (RADIUS > 40), 0),
    "slit": ((RADIUS < 90) & ~((abs(ROW) < 2) & (COLUMN > 0)), 1),
    "parts": ((np.hypot(ROW - 40, COLUMN - 40) < 45) | (np.hypot(ROW + 50, COLUMN + 50) < 30), 2),
}


def fit(mask, **options):
    return BernsteinTransformer(mask, **options).fit(np.ones((1, *mask.shape)))


def check_mesh(mask, n_triangles):
    model = fit(mask, n_triangles=n_triangles)
    vertices, triangles = model.mesh_
    corners = (vertices @ [1, 1j])[triangles]
    sides = corners - np.roll(corners, 1, axis=1)
    areas = np.abs((sides[:, 0].conj() * sides[:, 1]).imag) / 2
    assert abs(len(triangles) - n_triangles) <= 1
    assert np.abs(np.angle(-sides / np.roll(sides, 1, axis=1), deg=True)).min() > 20
    assert areas.std() < 0.25 * areas.mean()
    assert areas.sum() == pytest.approx(mask.sum(), rel=0.05)
    assert mask[*np.rint(vertices[triangles].mean(axis=1)).astype(int).T].all()
    assert_array_equal(model.labels_ >= 0, mask)
    return model


@pytest.mark.parametrize("name", SHAPES)
def test_the_mesh_follows_the_shape(name):
    mask, euler = SHAPES[name]
    vertices, triangles = check_mesh(mask, 81).mesh_
    edges = {frozenset(triangle[[k - 1, k]]) for triangle in triangles for k in range(3)}
    assert len(vertices) - len(edges) + len(triangles) == euler


def test_real_breast_outlines(data):
    for file in sorted((data / "mammo_ddsm_tissue" / "labels").iterdir())[::8]:
        check_mesh(np.array(Image.open(file)) > 0, 115)


def test_a_large_mask_is_meshed_in_its_own_coordinates():
    check_mesh(np.kron(np.pad(SHAPES["ring"][0], ((30, 0), (0, 7))), np.ones((6, 6), bool)), 60)


@pytest.mark.parametrize("n_triangles", [12, 81])
@pytest.mark.parametrize("name", SHAPES)
def test_another_processor_gives_the_same_mesh(name, n_triangles, monkeypatch):
    """NumPy picks these functions by instruction set, and the versions differ in the last bits."""
    rng = np.random.default_rng(0)

    def rounded_otherwise(function):
        def call(*args, **kwargs):
            exact = function(*args, **kwargs)
            return exact * (1 + rng.integers(-2, 3, np.shape(exact)) * np.finfo(float).eps)

        return call

    mask = SHAPES[name][0]
    expected = triangulate(mask, n_triangles)
    for function in ("abs", "angle", "exp", "log"):
        monkeypatch.setattr(np, function, rounded_otherwise(getattr(np, function)))
    for _ in range(3):
        found = triangulate(mask, n_triangles)
        assert_array_equal(found.vertices, expected.vertices)
        assert_array_equal(found.triangles, expected.triangles)


def test_a_pixel_belongs_to_the_triangle_that_holds_it():
    mask = SHAPES["star"][0]
    model = fit(mask, n_triangles=30)
    pixels = np.argwhere(mask)
    for j, corners in enumerate(model.mesh_.vertices[model.mesh_.triangles]):
        shrunk = corners + 1e-6 * (corners.mean(axis=0) - corners)
        assert set(model.labels_[mask][points_in_poly(pixels, shrunk)]) == {j}


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0, 1, 4]), st.integers(1, 30))
def test_any_mask_is_divided_among_the_triangles(seed, height, smoothness, n_triangles):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(height, 30)), smoothness)
    mask = field >= np.quantile(field, rng.random())
    model = fit(mask, n_triangles=min(n_triangles, mask.sum()))
    assert_array_equal(model.labels_ >= 0, mask)
    assert model.transform(np.ones((1, height, 30))).to_numpy().sum() == pytest.approx(mask.sum())


def test_a_given_mesh_is_kept_and_sets_the_domain():
    mesh = [[0, 0], [0, 8], [4, 0], [4, 8]], [[0, 1, 2], [1, 2, 3]]
    model = BernsteinTransformer(mesh=mesh).fit(np.ones((1, 6, 12)))
    assert_array_equal(model.mesh_.triangles, mesh[1])
    assert_array_equal(model.mask_, np.pad(np.ones((5, 9)), ((0, 1), (0, 3))))
    assert_array_equal(fit(np.ones((5, 10)), mesh=mesh).labels_[[0, 4], [0, 9]], [0, 1])


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (5, "mesh must be"),
        (([[0, 0], [0, 8], [4, 0]], [[1, 2, 3]]), "vertex numbers from 0"),
        (([[0, 0], [1, 1], [2, 2]], [[0, 1, 2]]), "Triangles 0 of the mesh have no area"),
        (([[0, 0], [0, 8], [4, 0], [4, 8]], [[0, 1, 2], [0, 1, 3]]), "0 and 1 of the mesh overlap"),
        (([[0, 0], [8, 0], [0, 4], [8, 4]], [[0, 1, 2], [1, 2, 3]]), r"56% .* \(row, column\)"),
    ],
)
def test_bad_meshes_are_refused(mesh, message):
    with pytest.raises(ValueError, match=message):
        fit(np.ones((5, 9)), mesh=mesh)
