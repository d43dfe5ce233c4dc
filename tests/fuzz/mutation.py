"""Seeded damage to valid files."""

import json

TOKENS = [
    *(bytes([byte]) for byte in b'",;:#.-+e[]{} \t\r\n\0\xff\x80\x7f\x0a\x12\x1a\\'),
    *(b'""', b"\r\n", b"qid:", b"NA", b"nan", b"inf", b"null", b"\xef\xbb\xbf", "é".encode()),
    *(b"9223372036854775808", b"1e400", b"0" * 40, b"1.000000059604644775390625", b"\xff" * 10),
]
VALUES = [
    None,
    True,
    -1,
    0,
    7,
    1.5,
    1e30,
    10**30,
    "",
    "7",
    "a.jpg",
    "\ud800",
    [],
    [[]],
    {},
    [1] * 4,
]


def mutated(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice([0, 1, 1, 2, 4, 16])):
        at, size = rng.randint(0, len(data)), rng.choice([0, 1, 1, 2, 9, 40])
        origin = rng.randint(0, len(data))
        data[at : at + size] = rng.choice(
            [
                b"",
                rng.choice(TOKENS),
                rng.choice(TOKENS) * 33,
                rng.randbytes(size),
                data[origin : origin + 30],
            ]
        )
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data)


def text(content, encoding="utf-8"):
    """Other encodings are mostly hurt as text, since nearly any changed byte would end the read."""
    if encoding == "utf-8":
        return lambda rng: mutated(rng, content.encode())

    def make(rng):
        hurt = mutated(rng, content.encode()).decode("utf-8", "replace").encode(encoding, "replace")
        return mutated(rng, hurt) if rng.random() < 0.3 else hurt

    return make


def changed(rng, value):
    """JSON with one value replaced, which damage to its bytes would seldom leave readable."""
    if not value or not isinstance(value, list | dict) or rng.random() < 0.1:
        return rng.choice(VALUES)
    copy = value.copy()
    key = rng.choice(list(copy)) if isinstance(copy, dict) else rng.randrange(len(copy))
    copy[key] = changed(rng, copy[key])
    return copy


def damaged_json(rng, value):
    if rng.random() < 0.3:
        return mutated(rng, json.dumps(value).encode())
    return json.dumps(changed(rng, value)).encode()
