"""Whether bytes are UTF-8."""

import numpy as np

from recordmill.kernels.jit import helper, inline
from recordmill.kernels.machine import Bytes, load64


@inline
def is_ascii(data: Bytes, at: int, stop: int) -> bool:
    """Reads up to seven bytes past `stop`."""
    seen = np.uint64(0)
    while at + 8 <= stop:
        seen |= load64(data, at)
        at += 8
    seen |= load64(data, at) & ((np.uint64(1) << np.uint64(8 * (stop - at))) - np.uint64(1))
    return seen & np.uint64(0x8080808080808080) == 0


@helper
def is_utf8(data: Bytes, at: int, stop: int) -> bool:
    while at < stop:
        lead = data[at]
        at += 1
        if lead < 0x80:
            continue
        following = 1 if lead < 0xE0 else 2 if lead < 0xF0 else 3
        if lead < 0xC2 or lead > 0xF4 or at + following > stop:
            return False
        # The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
        low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        for _ in range(following):
            if not low <= data[at] <= high:
                return False
            at, low, high = at + 1, 0x80, 0xBF
    return True
