"""The one memory budget, from which every buffer takes its size."""

from dataclasses import dataclass


@dataclass
class MemoryBudget:
    """`cells` is the largest table that is held in memory whole, or on a GPU: 256 MB as float32.

    A larger one is worked through in pieces, whose sizes are fixed shares of it. `cache_cells` is no such share: it
    is the size of a piece that stays in the processor's cache while several passes go over it.
    """

    cells: int = 64_000_000
    cache_cells: int = 200_000

    @property
    def text_bytes(self) -> int:
        """Bytes of text in the largest table that is held in memory whole: 400 MB."""
        return self.cells * 25 // 4

    @property
    def batch(self) -> int:
        """Cells that are read from a file, or given to a model, at once."""
        return self.cells // 4

    @property
    def block(self) -> int:
        """Cells of a piece that is copied several times while it is worked on."""
        return self.cells // 8

    @property
    def small_block(self) -> int:
        """Cells of a Parquet row group, or of a stack of perturbed inputs."""
        return self.cells // 16


MEMORY = MemoryBudget()
