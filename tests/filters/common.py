from skradiomics import filters

# A filter only holds parameters. It has no fit, and is checked as part of RadiomicsExtractor.
CASES = {getattr(filters, name): [] for name in filters.__all__}
