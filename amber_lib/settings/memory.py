"""The one memory budget, from which every buffer takes its size."""

from dataclasses import dataclass


@dataclass
class MemoryBudget:
    """`cells` is the largest table that is held in memory whole, or on a GPU: 256 MB as float32.

    A larger one is worked through in pieces, whose sizes are fixed shares of it.
    """

    cells: int = 64_000_000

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
