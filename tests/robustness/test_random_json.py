"""Parameter text that is damaged or of the wrong types is read or refused, for every operator."""

import json
import math
import os
import random

import pytest

import atb_py

ROUNDS = 2 * int(os.environ.get("ATB_PY_FUZZ_CALLS", "50"))
SEED = os.environ.get("ATB_PY_FUZZ_SEED", "0")
SCALARS = [None, True, 0, 1, -1, 2**31, 2**63, -(2**63) - 1, 10**400, 0.5, 1e39, 1e-320, math.nan, -math.inf]
SCALARS += ["", "1", "NaN", "float16", "\0", "\ud800", "é" * 300, "%s{}{", "x" * 5000]
FRAGMENTS = [b"", b"{", b"}", b"[" * 40, b"]", b'"', b",", b":", b"-", b"e999", b"NaN", b"-Infinity", b"\\u", b"\\"]
FRAGMENTS += [b"\0", b"\xff", b"\xc3", b"\xef\xbb\xbf", b"/*", b"0" * 400]


def random_value(rng, keys, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind == 4:
        return [random_value(rng, keys, depth + 1) for _ in range(rng.choice([0, 1, 2, 9]))] * rng.choice([1, 1, 40])
    if kind == 5:
        return {rng.choice(keys): random_value(rng, keys, depth + 1) for _ in range(rng.randrange(3))}
    return rng.choice(SCALARS)


def random_text(rng, defaults):
    param = json.loads(json.dumps(defaults))
    holder = rng.choice([param, *(value for value in param.values() if isinstance(value, dict))])
    keys = [*holder, *holder, "", "rsv", "\0", *(key[1:] for key in holder)]
    if rng.random() < 0.6:
        holder[rng.choice(keys)] = random_value(rng, keys)
        return json.dumps(param).encode()
    text = json.dumps(param).encode()
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(text) + 1)
        text = text[:place] + rng.choice(FRAGMENTS) + text[place + rng.choice([0, 1, 7]) :]
    return text


@pytest.mark.parametrize("name", atb_py.operators())
def test_text_is_refused_or_read_as_it_is_written_back(name):
    rng, defaults = random.Random(f"{name} {SEED}"), atb_py.default_param(name)

    for _ in range(ROUNDS):
        text = random_text(rng, defaults)
        try:
            param, refusal = atb_py.Operation(name, text, strict=rng.random() < 0.8).param, None
        except atb_py.AtbError as error:
            refusal = error
        if refusal is None:
            assert json.dumps(atb_py.Operation(name, param).param) == json.dumps(param), text
        else:
            assert refusal.status != atb_py.Status.ERROR_INTERNAL_ERROR, (text, refusal)
            assert name in refusal.message, (text, refusal)
            assert len(refusal.message) < 2000, (text, refusal)
