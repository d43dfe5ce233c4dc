"""Specs, their expressions and given schemas: any text is understood or clearly refused."""

import json
import re
from functools import cache

import yaml

from recordmill import RecordmillError
from recordmill.pipelines.plan import Plan
from recordmill.schemas.given_schema import with_schema
from recordmill.schemas.spec import parse_spec
from recordmill.schemas.spec_yaml import dump_spec, read_spec
from recordmill.storage.listing import Listing
from tests.conftest import ROOT
from tests.fuzz.mutation import changed, mutated
from tests.fuzz.rows import outcome

# These would run a file, or read one.
NAMES_A_FILE = re.compile(rb"transform|python|join|tokenizer|reuse")
NAMED = b"source: {names: 'y,I{01..13},C{3..1}', delimiter: tab}\nshard_size: 1.5MB\n"
TABLE = 'i,f,t,l\n1,0.5,é,"1,2"\n0,-2,,3\n,,b c,\n9223372036854775807,1e30,7,"0,0"\n'
FEATURES = {
    "i": {"type": "int64", "required": False},
    "f": {"type": "float", "required": False},
    "t": {"type": "bytes", "required": False},
    "l": {"type": "int64", "separator": ",", "required": False},
}
EXPRESSIONS = [
    "i + 1 > f AND t IS NOT NULL",
    "CASE WHEN f > 0 THEN ln(f) ELSE - 1 END",
    "list_transform(l, lambda x: x // i)",
    '[x * 2 FOR x IN l IF x > "I"]',
    "t.lower().split(' ')[1:2]",
    "TRY(CAST(t AS BIGINT)) IN (1, 7)",
    "hour(to_timestamp(i)) BETWEEN 0 AND 5",
    "coalesce(l[1], _, 0)::DOUBLE",
]
WORD = re.compile(r"\w+|'[^']*'|\"\w*\"|::|//|\S")
WORDS = [word for each in EXPRESSIONS for word in WORD.findall(each)]
WORDS += ["NULL", "*", "?", "$1", ";", "--", "OVER", "SELECT", "{", "}", "->", "now", "1.5", "'?'"]
SCHEMA = b"""
string_domain { name: "kinds" value: "a" value: "b" }
feature { name: "k" type: BYTES domain: "kinds" presence { min_fraction: 1.0 } shape {} }
feature { name: "n" type: INT int_domain { min: 0 max: 9 } value_count { min: 1 max: 3 } }
feature { name: "x" type: FLOAT float_domain { min: -1.5 } shape { dim { size: 2 } } }
feature { name: "##SEQUENCE##" type: STRUCT struct_domain { feature { name: "s" type: INT } } }
"""


@cache
def sound_specs():
    return [NAMED, *(path.read_bytes() for path in sorted(ROOT.glob("examples/*/*.yaml")))]


def check_spec(rng, folder):
    """What was understood is written as a spec that means the same, and gives a plan."""
    content = rng.choice(sound_specs())
    if rng.random() < 0.5:
        content = mutated(rng, content)
    else:
        content = json.dumps(changed(rng, yaml.load(content, yaml.CBaseLoader))).encode()
    (folder / "input").write_bytes(content)
    try:
        spec = read_spec(content, "input")
    except RecordmillError:
        return False
    written = dump_spec(spec)
    is_rounded = (spec.shard_size or 0) > 2**53  # a size with a unit is read as a float
    assert dump_spec(read_spec(written.encode(), "written")) == written or is_rounded
    try:
        return bool(NAMES_A_FILE.search(content) or Plan.of(spec, Listing()))
    except RecordmillError:
        return False


def check_expression(rng, folder):
    """An expression is refused, or gives columns that can be written, with rejects."""
    words = WORD.findall(rng.choice(EXPRESSIONS))
    for _ in range(rng.choice([0, 1, 1, 2])):
        at = rng.randrange(len(words))
        words[at : at + rng.choice([0, 1, 1, 1, 2])] = rng.choices(WORDS, k=rng.choice([0, 1, 1]))
    text = " ".join(words)
    text = mutated(rng, text.encode()).decode("utf-8", "replace") if rng.random() < 0.2 else text
    (folder / "input").write_text(text)
    (folder / "table").write_text(TABLE)
    step = {"filter": text} if rng.random() < 0.2 else {"derive": {"i": text}}
    try:
        return bool(outcome(folder / "table", {"features": FEATURES, "steps": [step]}, None, "csv"))
    except RecordmillError:
        return False


def check_schema(rng, folder):
    numbers = [b"0", b"-1", b"7", b"9223372036854775807", b"inf", b"nan", b"1e39"]
    content = re.sub(
        rb"-?[\d.]+", lambda own: rng.choice(numbers) if rng.random() < 0.1 else own[0], SCHEMA
    )
    (folder / "input").write_bytes(content := mutated(rng, content))
    try:
        spec, _ = with_schema(parse_spec({"schema": "input"}), content, rng.random() < 0.5)
    except RecordmillError:
        return False
    assert repr(read_spec(dump_spec(spec).encode(), "written").features) == repr(spec.features)
    return True


TARGETS = {"spec": check_spec, "expressions": check_expression, "schema": check_schema}
