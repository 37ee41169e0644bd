"""Arrays as short text, which `unpack` in templates/scatter.js reads."""

import zlib
from base64 import b64encode

import numpy as np


def floats(values: np.ndarray) -> str:
    """Rounded to about five digits, which leaves one byte in four empty."""
    return planes((values.astype("<f4").view("<u4") + np.uint32(0x80)) & np.uint32(0xFFFFFF00))


def planes(values: np.ndarray) -> str:
    """Every value's first byte, then every second byte, and so on. Like bytes compress better together."""
    return deflate(values.ravel().view(np.uint8).reshape(-1, values.itemsize).T.tobytes(), zlib.Z_RLE)


def deflate(content: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    packer = zlib.compressobj(4, strategy=strategy)
    return b64encode(packer.compress(content) + packer.flush()).decode()
