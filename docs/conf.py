import skradiomics

project = "skradiomics"
author = copyright = "The skradiomics developers"
release = skradiomics.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = "skradiomics"
default_role = "literal"
myst_heading_anchors = 3

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,BaseCrossValidator,tuple,Warning",
    "exclude-members": ",".join(
        f"set_{method}_request" for method in ("fit", "score", "split", "predict", "transform")
    ),
}
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
# scikit-learn's inherited docstrings refer to its own glossary and user guide.
suppress_warnings = ["ref.ref", "ref.term"]
