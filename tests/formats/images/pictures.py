"""Small generated images, in memory and in folders."""

import io
import zlib

import numpy as np
from PIL import Image


def picture(seed=0, format="JPEG", mode="RGB", size=(24, 16), **options):
    noise = np.random.default_rng(seed).integers(0, 256, (4, 6, 4), np.uint8)
    image = Image.fromarray(noise).resize(size, Image.Resampling.BILINEAR)
    if mode == "I;16":
        image = Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) * 257)
    image = image if mode in ("RGBA", "I;16") else image.convert("RGB").convert(mode)
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def rotated(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def write(root, files):
    """`files` maps each path to its bytes or text. In a list, each gets an image of its own."""
    for name in files:
        content = files[name] if isinstance(files, dict) else None
        if content is None:
            content = picture(zlib.crc32(name.encode("utf-8", "surrogateescape")))
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def png_of(chunks):
    """A PNG with right checksums, from (name, content) pairs."""
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
        for name, body in chunks
    )
