"""The six texture matrices of a discretised region."""

from functools import cache, cached_property
from itertools import pairwise, product

import numpy as np

from .._utils.jit import kernel
from ._spans import Mask

# One of each pair of opposite neighbours, nearest first; in-plane ones have a first step of 0.
_DIRECTIONS = np.array(
    sorted((d for d in product((1, 0, -1), repeat=3) if d > (0, 0, 0)), key=np.count_nonzero)
)
_STRETCH = 64  # voxels that are compared at a time; the grid has as many to spare at its end


class Texture:
    """A region's grey levels on a flat, zero-padded grid, where a neighbour is a fixed offset away.

    Each matrix is of a `part`: a slice of the list of the region's voxels, either all of them or
    one of `slices`. It comes as a stack with one layer per direction, or a single layer. The last
    axis is the grey level and the one before it the other quantity, both counted from 1.

    Parameters
    ----------
    levels : ndarray of uint16, of shape (n_voxels,)
        Grey levels from 1 to `n_levels`, for the voxels of `intensity_mask` in C order.
    n_levels : int
        The number of grey levels.
    intensity_mask, mask : Mask
        The voxels that have a level, and the shape from whose edge distances are measured.
    planar : bool
        Whether a voxel's neighbours are only those with the same index on the first axis.
    """

    def __init__(
        self,
        levels: np.ndarray,
        n_levels: int,
        intensity_mask: Mask,
        mask: Mask,
        planar: bool,
    ) -> None:
        self.levels = levels
        self.n_levels = n_levels
        self.mask = mask
        self.planar = planar
        nx, ny, nz = mask.inside.shape
        self.shape = (nx + 2 * (not planar), ny + 2, nz + 2)
        self.strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        self.steps = self.strides[1:] if planar else self.strides
        self.directions = _neighbours(planar)[0]
        self.offsets = self.directions @ self.strides
        self.positions = self._locate(intensity_mask)
        self.grid = np.zeros(self.shape[0] * self.strides[0] + _STRETCH, np.uint16)
        _scatter(self.levels, self.positions, self.grid)

    def _locate(self, mask: Mask) -> np.ndarray:
        """Return a mask's positions on the grid, unsigned so that kernels skip a sign test."""
        positions = np.empty(mask.count, np.uint32)
        _locate(mask.spans, self.strides, self.steps.sum(), positions)
        return positions

    @cached_property
    def slices(self) -> list[slice]:
        """The parts that lie in one plane each."""
        bounds = self.positions.searchsorted(np.arange(self.shape[0] + 1) * self.strides[0])
        return [slice(start, stop) for start, stop in pairwise(bounds) if stop > start]

    @cached_property
    def _links(self) -> np.ndarray:
        """By voxel, a bit for each direction whose next ([0]) or previous ([1]) voxel is equal."""
        links = np.empty((2, len(self.positions)), np.uint16)
        _link_neighbours(self.grid, self.positions, self.offsets, links[0], links[1])
        return links

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """By voxel, the sum and the number of the levels in the box of 27 or 9 round it."""
        sums, counts = np.empty((2, len(self.positions)), np.uint16)
        across = product((-1, 0, 1), repeat=len(self.steps) - 1)
        lines = np.array(list(across)) @ self.steps[:-1]
        _sum_boxes(self.grid, self.positions, lines, sums, counts)
        return sums, counts

    @cached_property
    def _zones(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each voxel's zone; and each zone's last voxel in the list, and its size."""
        zones, lasts, sizes = np.zeros((3, len(self.positions)), np.uint32)
        parents = np.empty(len(self.grid), np.uint32)
        lowest = _label_zones(
            self._links[0], self.positions, self.offsets, _neighbours(self.planar)[1],
            parents, zones, lasts, sizes,
        )  # fmt: skip
        zones -= lowest
        return zones, lasts[lowest:], sizes[lowest:]

    @cached_property
    def _zone_distances(self) -> np.ndarray:
        zones, lasts, _ = self._zones
        whole = self.mask.count == len(self.positions)
        inside = self.positions if whole else self._locate(self.mask)
        distances = np.zeros(len(self.grid), np.uint32)
        _distances_to_edge(inside, self.steps, distances)
        nearest = np.full(len(lasts), len(self.grid), np.uint32)
        np.minimum.at(nearest, zones, distances[self.positions])
        return nearest

    def cooccurrences(self, part: slice) -> np.ndarray:
        """Count pairs of levels, one way only: the symmetric matrix is this plus its transpose."""
        positions, levels = self.positions[part], self.levels[part]
        return count_pairs(self.grid, positions, levels, self.offsets, self.n_levels)

    def runs(self, part: slice) -> np.ndarray:
        """Count runs by length and level."""
        counts = np.zeros((len(self.offsets), max(self.shape), self.n_levels + 1), np.int32)
        ahead, behind = self._links[:, part]
        ring = np.empty(1 << int(self.offsets.max()).bit_length(), np.uint32)
        longest = _count_runs(
            self.positions[part], self.levels[part], ahead, behind, self.offsets, ring, counts
        )
        return counts[:, 1 : longest + 1] - counts[:, 2 : longest + 2]

    def _zones_in(self, part: slice) -> tuple[slice, np.ndarray]:
        lasts = self._zones[1]
        bounds = np.array(part.indices(len(self.levels))[:2], lasts.dtype)
        chosen = slice(*lasts.searchsorted(bounds))
        return chosen, self.levels[lasts[chosen]]

    def zone_sizes(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """Count zones by size and level. Only sizes that occur have a row: return them too."""
        chosen, levels = self._zones_in(part)
        sizes = self._zones[2][chosen]
        occurs = np.bincount(sizes) > 0
        rows = occurs.cumsum(dtype=np.uint32)[sizes] - 1
        return self._tally(rows, levels), occurs.nonzero()[0]

    def zone_distances(self, part: slice) -> np.ndarray:
        """Count zones by distance to the edge and level."""
        chosen, levels = self._zones_in(part)
        return self._tally(self._zone_distances[chosen] - 1, levels)

    def dependences(self, part: slice) -> np.ndarray:
        """Count voxels by one plus their number of equal neighbours, and level."""
        ahead, behind = np.bitwise_count(self._links[:, part])
        return self._tally((ahead + behind).astype(np.uint32), self.levels[part])

    def tone_differences(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """By level, count voxels with neighbours and sum their distances from the local mean."""
        counts, differences = np.zeros((2, self.n_levels + 1))
        box_sums, box_counts = self._boxes
        _sum_differences(self.levels[part], box_sums[part], box_counts[part], counts, differences)
        return counts, differences

    def _tally(self, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
        counts = np.zeros((1, rows.max() + 1, self.n_levels + 1), np.int32)
        _tally(rows, levels, counts[0])
        return counts


def count_pairs(
    grid: np.ndarray, positions: np.ndarray, levels: np.ndarray, offsets: np.ndarray, n_levels: int
) -> np.ndarray:
    """Count the pairs of levels that lie each offset apart on a flat, zero-padded grid."""
    counts = np.zeros((len(offsets) + 1, n_levels + 1, n_levels + 1), np.int32)
    _count_pairs(grid, positions, levels, offsets, counts)
    return counts[:-1]


@cache
def _neighbours(planar: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions; and for each bit set of them, its first and the rest not beside it."""
    directions = _DIRECTIONS[_DIRECTIONS[:, 0] == 0] if planar else _DIRECTIONS
    bits = 1 << np.arange(len(directions))
    apart = (np.abs(directions[:, None] - directions).max(axis=2) > 1) @ bits
    sets = np.arange(2 * bits[-1])
    first = (sets[:, None] & bits > 0).argmax(axis=1)
    return directions, np.column_stack([first, sets & apart[first]]).astype(np.uint16)


@kernel
def _locate(spans: np.ndarray, strides: np.ndarray, first: int, positions: np.ndarray) -> None:
    voxel = 0
    for span in range(len(spans)):
        start = first + spans[span, 0] * strides[0] + spans[span, 1] * strides[1] + spans[span, 2]
        own = positions[voxel : voxel + spans[span, 3] - spans[span, 2]]
        for z in range(len(own)):
            own[z] = start + z
        voxel += len(own)


@kernel
def _scatter(levels: np.ndarray, positions: np.ndarray, grid: np.ndarray) -> None:
    for voxel in range(len(positions)):
        grid[positions[voxel]] = levels[voxel]


@kernel
def _tally(rows: np.ndarray, levels: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(rows)):
        counts[rows[i], levels[i]] += 1


@kernel
def _count_pairs(
    grid: np.ndarray,
    positions: np.ndarray,
    levels: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count pairs without a branch: those that leave the region land in the unused level 0.

    Two directions at a time take little longer than one. An odd one out fills a spare layer too.
    """
    for first in range(0, len(offsets), 2):
        one, other = grid[offsets[first] :], grid[offsets[min(first + 1, len(offsets) - 1)] :]
        one_matrix, other_matrix = counts[first], counts[first + 1]
        for voxel in range(len(positions)):
            level, a, b = levels[voxel], one[positions[voxel]], other[positions[voxel]]
            one_matrix[level, a] += 1
            other_matrix[level, b] += 1


@kernel
def _count_runs(
    positions: np.ndarray,
    levels: np.ndarray,
    ahead: np.ndarray,
    behind: np.ndarray,
    offsets: np.ndarray,
    ring: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Count the runs of at least each length, and return the longest.

    Such a run has exactly one voxel in that place, so no unpredictable branch has to find where
    runs end. Only the voxels that a run continues from are visited, and each leaves the length so
    far for the next in `ring`, whose size is a power of two beyond the largest offset.
    """
    for voxel in range(len(levels)):
        counts[0, 0, levels[voxel]] += 1
    linked, lengths = np.empty(len(levels), np.uint32), np.empty(len(levels), np.uint32)
    wrap, longest = len(ring) - 1, 1
    for direction in range(len(offsets)):
        matrix, offset = counts[direction], offsets[direction]
        n_linked = 0
        for voxel in range(len(levels)):
            linked[np.uint64(n_linked)] = voxel
            n_linked += ahead[voxel] >> direction & 1
        for i in range(n_linked):
            position, continues = positions[linked[i]], behind[linked[i]] >> direction & 1
            length = 2 + ring[np.uint64(position & wrap)] * continues
            ring[np.uint64(position + offset & wrap)] = length - 1
            lengths[i], longest = length, max(longest, length)
        for i in range(n_linked):
            matrix[lengths[i], levels[linked[i]]] += 1
        for level in range(counts.shape[2]):
            matrix[1, level] = counts[0, 0, level]
            for length in range(2, longest + 1):
                matrix[1, level] -= matrix[length, level]
    return longest


@kernel
def _link_neighbours(
    grid: np.ndarray,
    positions: np.ndarray,
    offsets: np.ndarray,
    ahead: np.ndarray,
    behind: np.ndarray,
) -> None:
    """Compare short stretches of the grid that hold voxels, in loops that the CPU vectorises."""
    all_ahead, all_behind = np.empty(_STRETCH, np.uint16), np.empty(_STRETCH, np.uint16)
    voxel, n_voxels, one = np.uint64(0), np.uint64(len(positions)), np.uint64(1)
    while voxel < n_voxels:
        start = np.uint64(positions[voxel])
        for i in range(_STRETCH):
            all_ahead[i] = all_behind[i] = 0
        for direction in range(len(offsets)):
            offset, bit = np.uint64(offsets[direction]), np.uint16(1 << direction)
            for i in range(np.uint64(_STRETCH)):
                here = grid[start + i]
                all_ahead[i] |= bit * (here == grid[start + offset + i])
                all_behind[i] |= bit * (here == grid[start - offset + i])
        while voxel < n_voxels and positions[voxel] < start + np.uint64(_STRETCH):
            place = positions[voxel] - start
            ahead[voxel], behind[voxel] = all_ahead[place], all_behind[place]
            voxel += one


@kernel
def _sum_boxes(
    grid: np.ndarray, positions: np.ndarray, lines: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    """Add up the `lines` beside a stretch of the grid, and then three of those sums in a row."""
    line_sums, line_counts = np.empty(_STRETCH, np.uint16), np.empty(_STRETCH, np.uint16)
    voxel, n_voxels, one = np.uint64(0), np.uint64(len(positions)), np.uint64(1)
    while voxel < n_voxels:
        start = np.uint64(positions[voxel])
        for i in range(_STRETCH):
            line_sums[i] = line_counts[i] = 0
        for k in range(len(lines)):
            first = np.uint64(np.int64(start) + lines[k] - 1)
            for i in range(np.uint64(_STRETCH)):
                line_sums[i] += grid[first + i]
                line_counts[i] += grid[first + i] != 0
        while voxel < n_voxels and positions[voxel] < start + np.uint64(_STRETCH - 2):
            left = positions[voxel] - start
            middle, right = left + one, left + one + one
            sums[voxel] = line_sums[left] + line_sums[middle] + line_sums[right]
            counts[voxel] = line_counts[left] + line_counts[middle] + line_counts[right]
            voxel += one


@kernel
def _sum_differences(
    levels: np.ndarray,
    box_sums: np.ndarray,
    box_counts: np.ndarray,
    counts: np.ndarray,
    differences: np.ndarray,
) -> None:
    for voxel in range(len(levels)):
        level, n_neighbours = levels[voxel], box_counts[voxel] - 1
        if n_neighbours:
            counts[level] += 1
            differences[level] += abs(level - (box_sums[voxel] - level) / n_neighbours)


@kernel
def _label_zones(
    links: np.ndarray,
    positions: np.ndarray,
    offsets: np.ndarray,
    next_link: np.ndarray,
    parents: np.ndarray,
    zones: np.ndarray,
    lasts: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Find the connected zones by union-find, and return the lowest of their numbers.

    The voxels are joined from the last to the first. Two equal neighbours that touch each other
    are therefore joined already, and `next_link` skips the second. Most voxels have one link at
    most, which takes no branch.
    """
    for voxel in range(len(positions) - 1, -1, -1):
        position, remaining = positions[np.uint64(voxel)], links[np.uint64(voxel)]
        parents[position] = position
        offset = offsets[next_link[remaining, 0]] * (remaining != 0)
        root = parents[position] = parents[parents[np.uint64(position + offset)]]
        remaining = next_link[remaining, 1]
        while remaining:
            other = np.uint32(position + offsets[next_link[remaining, 0]])
            remaining = next_link[remaining, 1]
            while parents[other] != other or parents[root] != root:
                parents[other], parents[root] = parents[parents[other]], parents[parents[root]]
                other, root = parents[other], parents[root]
            parents[min(root, other)] = max(root, other)

    # A parent comes after its children, so going backwards it holds its zone before they ask.
    # Every voxel is offered the next number down, and only a root, its own parent, keeps it.
    lowest = len(positions)
    for voxel in range(len(positions) - 1, -1, -1):
        position = positions[np.uint64(voxel)]
        parent = parents[position]
        parents[position], lasts[np.uint64(lowest - 1)] = lowest - 1, voxel
        lowest -= parent == position
        zones[np.uint64(voxel)] = parents[position] = parents[parent]
        sizes[parents[position]] += 1
    return lowest


@kernel
def _distances_to_edge(positions: np.ndarray, strides: np.ndarray, distances: np.ndarray) -> None:
    """Count the steps along the axes from each position to the outside, in two sweeps."""
    for voxel in range(len(positions)):
        position, nearest = positions[voxel], len(distances)
        for axis in range(len(strides)):
            nearest = min(nearest, distances[np.uint64(position - strides[axis])])
        distances[position] = nearest + 1
    for voxel in range(len(positions) - 1, -1, -1):
        position = positions[voxel]
        nearest = distances[position] - 1
        for axis in range(len(strides)):
            nearest = min(nearest, distances[np.uint64(position + strides[axis])])
        distances[position] = nearest + 1
