"""Tables of voxels from Regions, and maps painted back."""

from ._paint import paint_voxels
from ._tables import draw_voxels as draw_voxels
from ._tables import stack_voxels as stack_voxels
from ._tables import voxel_table
from ._tables import voxels_for as voxels_for

__all__ = ["paint_voxels", "voxel_table"]
