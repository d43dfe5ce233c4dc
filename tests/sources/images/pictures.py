"""Small generated images, in memory and in folders."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from recordmill.sources.images.png import chunks_of


def picture(seed=0, format="JPEG", mode="RGB", size=(24, 16), **options):
    noise = np.random.default_rng(seed).integers(0, 256, (4, 6, 4), np.uint8)
    image = Image.fromarray(noise).resize(size, Image.Resampling.BILINEAR)
    if mode == "I;16":
        image = Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) * 257)
    image = image if mode in ("RGBA", "I;16") else image.convert("RGB").convert(mode)
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def photo(seed=0, mode="RGB", size=(150, 110), **options):
    """A JPEG with detail in some places and none in others, as a photo has."""
    chance = np.random.default_rng(seed)
    detail = np.linspace(0, 1, size[0])[:, None] ** 2 * chance.normal(0, 90, (*size[::-1], 3))
    content = io.BytesIO()
    image = Image.fromarray((detail + 128).clip(0, 255).astype(np.uint8)).convert(mode)
    image.save(content, "JPEG", **{"quality": 97} | options)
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


def interlaced_png():
    """Five by three gray pixels, in the passes that so small an image has."""
    rows = b"".join(b"\0" + bytes(range(width)) for width in (1, 1, 1, 3, 2, 2, 5))
    header = struct.pack(">IIBBBBB", 5, 3, 8, 0, 0, 0, 1)
    return png_of([(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")])


def animation(format):
    frames = [Image.open(io.BytesIO(picture(seed))) for seed in (1, 2)]
    return picture(0, format, save_all=True, append_images=frames)


def padded_jpeg():
    return picture().replace(b"\xff\xdb", b"junk\xff\xdb", 1)


SAMPLES = {
    "jpeg": lambda: picture(),
    "gray jpeg": lambda: picture(mode="L"),
    "cmyk jpeg": lambda: picture(mode="CMYK"),
    "progressive jpeg": lambda: picture(progressive=True),
    "jpeg with restarts": lambda: picture(size=(64, 48), restart_marker_blocks=2),
    "jpeg with bytes between segments": padded_jpeg,
    "large jpeg": photo,
    "large jpeg with its own codes": lambda: photo(optimize=True, restart_marker_rows=1),
    "png": lambda: picture(format="PNG"),
    "1-bit png": lambda: picture(format="PNG", mode="1", size=(21, 5)),
    "16-bit png": lambda: picture(format="PNG", mode="I;16"),
    "gray png with alpha": lambda: picture(format="PNG", mode="LA"),
    "png with alpha": lambda: picture(format="PNG", mode="RGBA"),
    "png with a palette": lambda: picture(format="PNG", mode="P"),
    "png with a transparent palette": lambda: picture(format="PNG", mode="P", transparency=0),
    "png with a transparent color": lambda: picture(format="PNG", transparency=(1, 2, 3)),
    "interlaced png": interlaced_png,
    "bmp": lambda: picture(format="BMP", size=(5, 3)),
    "gray bmp": lambda: picture(format="BMP", mode="L", size=(5, 3)),
    "bmp with alpha": lambda: picture(format="BMP", mode="RGBA", size=(5, 3)),
    "gif": lambda: picture(format="GIF", mode="1"),
    "animated gif": lambda: animation("GIF"),
    "webp": lambda: picture(format="WEBP"),
    "webp with alpha": lambda: picture(format="WEBP", mode="RGBA", lossless=True),
}


def spoiled(content, chance):
    if content.startswith(b"\x89PNG") and chance.random() < 0.5:
        # With right checksums, so that the damage reaches the checks behind them.
        chunks = [(name, bytes(body)) for name, body in chunks_of(content)]
        name, body = chunks.pop(index := chance.randrange(len(chunks)))
        if chance.random() < 0.7:
            chunks.insert(index, (name, spoiled(body or b"x", chance)))
        else:
            for _ in range(chance.randrange(3)):
                chunks.insert(chance.randrange(len(chunks) + 1), (name, body))
        return png_of(chunks)
    if chance.random() < 0.25:
        return content[: -chance.choice([1, 2, 3, chance.randint(1, len(content))])]
    damaged = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(damaged))
        damaged[at] = chance.choice([damaged[at] ^ 1 << chance.randrange(8), 0xFF, 0])
    return bytes(damaged)
