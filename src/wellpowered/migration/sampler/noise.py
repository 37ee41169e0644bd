"""Random numbers for kernels. NumPy draws them ahead, as fast as a kernel would, and needs no compiling."""

from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import kernel

NORMAL, EXPONENTIAL = range(2)


class Noise(NamedTuple):
    numbers: np.ndarray  # a row of each kind, used from its start
    used: np.ndarray  # of each row

    @staticmethod
    def spent(size: int) -> "Noise":
        return Noise(np.empty((2, size)), np.full(2, size))

    def renew(self, rng: np.random.Generator) -> None:
        """Replace what was used. Nothing has depended on the rest, so it is as good as new."""
        rng.standard_normal(out=self.numbers[NORMAL, : self.used[NORMAL]])
        rng.standard_exponential(out=self.numbers[EXPONENTIAL, : self.used[EXPONENTIAL]])
        self.used[:] = 0


@kernel(inline=True)
def take(noise: Noise, kind: int) -> float:
    """The next number of a kind. The caller makes sure that there is one."""
    noise.used[kind] += 1
    return noise.numbers[kind, noise.used[kind] - 1]
