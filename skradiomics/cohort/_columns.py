"""Which columns of a sheet hold the images, the masks and the ids."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._utils.validation import listing
from ._sheet import Table, header_key, read_table

_ROLES = {
    "image": r"image|img|scan",
    "mask": r"mask|segmentation|seg|contour|roi",
}
_ID = re.compile(r"(patient|subject|case)_?(id)?|id")

Columns = tuple[str, str | None, str | None]  # image, mask, label
Regions = Mapping[str, Sequence[str | None]] | None


def open_sheet(
    path: Path, regions: Regions, sheet: str | None, encoding: str
) -> tuple[Table, dict[str, Columns]]:
    """Return a sheet's table, and the columns of each Region: those asked for, or else found."""
    asked = None if regions is None else _check_regions(regions)
    named = [name for columns in (asked or {}).values() for name in columns[:2] if name]

    def is_header(cells: list[str]) -> bool:
        if asked is None:
            return bool(region_pairs(cells))
        return set(map(header_key, named)) <= set(map(header_key, cells))

    wanted = f"the columns {named}"
    if asked is None:
        wanted = "image and mask columns; name them with regions={'region': (image, mask)}"
    table = read_table(path, is_header, wanted, sheet, encoding)
    return table, asked or region_pairs(list(table.columns))


def sheet_columns(path: Path, regions: Regions, sheet: str | None, encoding: str) -> list[str]:
    """Return the names in a sheet's header."""
    return list(open_sheet(path.expanduser().absolute(), regions, sheet, encoding)[0].columns)


def has_column(table: Table, name: object) -> bool:
    """Say whether `name` is a column's, however it is typed."""
    return isinstance(name, str) and header_key(name) in map(header_key, table.columns)


def _check_regions(regions: object) -> dict[str, Columns]:
    def valid(columns: object) -> bool:
        if not isinstance(columns, tuple | list) or len(columns) not in (2, 3):
            return False
        return isinstance(columns[0], str) and all(isinstance(c, str | None) for c in columns)

    if not (isinstance(regions, Mapping) and regions and all(map(valid, regions.values()))):
        raise ValueError(
            f"regions must be like {{'pet': ('pet_image', 'pet_mask')}}; got {regions!r}."
        )
    return {new: (c[0], c[1], c[2] if len(c) == 3 else None) for new, c in regions.items()}


def region_pairs(header: list[str]) -> dict[str, Columns]:
    """Pair image and mask columns by the rest of their names."""
    # A stem is what a name has besides its role: "pet" in "pet_mask_path".
    stems: dict[str, dict[str, str]] = {"image": {}, "mask": {}}
    keys = {name: re.sub(r"_?(path|file|file_?name)$", "", header_key(name)) for name in header}
    for name, key in keys.items():
        for role in "mask", "image":
            if match := re.fullmatch(rf"(?:(.*)_)?(?:{_ROLES[role]})(?:_(.*))?", key):
                stem = "_".join(filter(None, match.groups()))
                if stem not in stems[role] or role in key:  # "mask" wins over "roi"
                    stems[role][stem] = name
                break
    images, masks = stems["image"], stems["mask"]
    # A bare "mask" serves every image, but not columns such as "ct_scan_date" or "image_quality".
    pairs: dict[str, Columns] = {
        stem: (image, masks.get(stem) or masks[""], None)
        for stem, image in images.items()
        if stem in masks or ("" in masks and re.search(f"_({_ROLES['image']})$", keys[image]))
    }
    if not pairs and len(images) == len(masks) == 1:
        pairs = {"": (next(iter(images.values())), next(iter(masks.values())), None)}
    if len(pairs) == 1:
        return {"region": next(iter(pairs.values()))}
    return {_as_typed(stem, columns[0]) or "region": columns for stem, columns in pairs.items()}


def _as_typed(stem: str, name: str) -> str:
    """Keep the double underscore of a column named like ``pre__t1_image``."""
    match = re.search(re.escape(stem).replace("_", "_+"), name.casefold())
    return match[0] if match else stem


def find_column(path: Path, table: Table, name: str) -> str:
    """Return the header that `name` stands for."""
    found = [column for column in table.columns if header_key(column) == header_key(name)]
    if name not in found and len(found) != 1:
        problem = "several columns like" if found else "no column"
        raise ValueError(
            f"'{path}' has {problem} {name!r}. It has: {listing(table.columns, 40)}. If one of "
            "these is meant, rename it in the sheet."
        )
    return name if name in found else found[0]


def find_id(path: Path, table: Table) -> str | None:
    """Return the column of patient ids, if one is named so."""
    found = [name for name in table.columns if _ID.fullmatch(header_key(name))]
    if len(found) > 1:
        raise ValueError(f"In '{path}', any of {found} may be the patient id. Choose with id=.")
    return found[0] if found else None
