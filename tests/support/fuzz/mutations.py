"""Small changes to a call. Most keep it nearly valid, so that it gets past the first checks."""

import math
import re

import numpy as np

from atb_py._dtypes import numpy_dtype
from support.fuzz.calls import Operand

MAX_ELEMENTS = 1 << 22
EXTENTS = (1, 1, 2, 2, 3, 4, 5, 7, 8, 15, 16, 16, 17, 31, 32, 32, 33, 48, 63, 64, 65, 96, 127, 128, 129, 256, 257, 512)
EXTREMES = [
    sign * 2**bits + step for bits in (8, 15, 16, 30, 31, 32, 62, 63, 64) for sign in (1, -1) for step in (-1, 0)
]
FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 1e-45, 1e-30, 65504.0, 1e30, -3e38, 3e38, math.inf, -math.inf, math.nan)
WORDS = ("", "hccl", "lccl", "lcoc", "mc2", "sum", "prod", "max", "min", "0", "1:2", "x" * 200)
FIELDS_THAT_NAME_FILES = ("rankTableFile",)
_ADVICE = re.compile(r"(\w+) has shape \[[^]]*\]; (?:it must be \[([^]]+)\]|its dimension (-?\d) must be (\d+))")


def integer_near(rng, value, call):
    extents = [extent for operand in call.inputs.values() if operand for extent in operand.array.shape] or [1]
    near = rng.choice([value, value, rng.choice(extents)])
    kinds = (
        rng.randint(-2, 4),
        near + rng.randint(-1, 1),
        rng.choice([near * 2, near // 2, -near, near + 16, near + 128]),
        rng.choice(EXTENTS),
        rng.choice(EXTREMES),
    )
    return rng.choice(kinds)


def _value_near(rng, value, call):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return integer_near(rng, value, call)
    if isinstance(value, float):
        return rng.choice(FLOATS)
    if isinstance(value, str):
        return rng.choice([*range(-1, 10), 0, 1, 1, 2, 27]) if value.isupper() else rng.choice(WORDS)
    if not isinstance(value, list):
        return value
    items, place = list(value), rng.randrange(len(value) + 1)
    kind = rng.randrange(8)
    if kind == 0:
        return [rng.randint(0, 3) for _ in range(rng.choice([0, 1, 2, 3, 8, 9, 33]))]
    if kind == 1:
        return rng.sample(items, len(items))
    if kind == 2:
        del items[place - 1 : place]
    elif kind == 3 or not items:
        items.insert(place, integer_near(rng, 1, call))
    else:
        items[place - 1] = _value_near(rng, items[place - 1], call)
    return items


def fields_of(param):
    """Yield each field as its dictionary and its key."""
    for key, value in param.items():
        if isinstance(value, dict):
            yield from fields_of(value)
        elif key not in FIELDS_THAT_NAME_FILES:
            yield param, key


def change_field(rng, call):
    if fields := list(fields_of(call.param)):
        holder, key = rng.choice(fields)
        holder[key] = _value_near(rng, holder[key], call)


def _resize(call, name, shape):
    operand = call.inputs[name]
    if min(shape, default=0) >= 0 and math.prod(shape) <= MAX_ELEMENTS and max(shape, default=0) <= MAX_ELEMENTS:
        call.inputs[name] = operand._replace(array=np.resize(operand.array, shape))


def _given(call, kinds=None):
    return [
        name for name, operand in call.inputs.items() if operand and (not kinds or operand.array.dtype.kind in kinds)
    ]


def replace_number(rng, call):
    """Replace one extent wherever it appears, or scale its multiples, so that the tensors still agree."""
    if not (extents := [extent for name in _given(call) for extent in call.inputs[name].array.shape if extent]):
        return
    old = rng.choice(extents)
    new = rng.choice([rng.choice(EXTENTS), rng.choice(EXTENTS), old + 1, max(1, old - 1), old * 2, -(-old // 2), 1031])
    scales, sometimes = old > 1 and rng.random() < 0.3, rng.random() < 0.3

    def replaced(number):
        matches = type(number) is int and (number % old == 0 if scales else number == old)
        return number // old * new if matches and not (sometimes and rng.random() < 0.3) else number

    for name in _given(call):
        _resize(call, name, [replaced(extent) for extent in call.inputs[name].array.shape])
    for holder, key in fields_of(call.param):
        if old > 1 or key.lower().endswith("num"):
            holder[key] = list(map(replaced, holder[key])) if isinstance(holder[key], list) else replaced(holder[key])
    for name in _given(call, "iu"):
        if (array := call.inputs[name].array).itemsize >= 4 and rng.random() < 0.5:
            call.inputs[name] = call.inputs[name]._replace(array=np.where(array == old, array.dtype.type(new), array))


def change_shape(rng, call):
    """Change one tensor's shape, or that of all which have it."""
    if not (names := _given(call)):
        return
    chosen = rng.choice(names)
    old = call.inputs[chosen].array.shape
    shape = list(old) or [1]
    axis = rng.randrange(len(shape))
    kind = rng.randrange(8)
    if kind == 0:
        shape.insert(rng.randint(0, len(shape)), rng.choice([1, 1, 2, 3]))
    elif kind == 1:
        del shape[axis]
    elif kind == 2:
        shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
    elif kind == 3:
        factor = math.gcd(shape[axis], rng.choice(EXTENTS))
        shape[axis : axis + 1] = [shape[axis] // factor, factor]
    elif kind == 4:
        shape[axis - 1], shape[axis] = shape[axis], shape[axis - 1]
    else:
        shape[axis] = integer_near(rng, shape[axis], call)
    for name in [name for name in names if call.inputs[name].array.shape == old] if rng.random() < 0.4 else [chosen]:
        _resize(call, name, shape)


def change_values(rng, call):
    indices = [name for name in _given(call, "iu") if call.inputs[name].array.itemsize >= 4]
    if not (names := indices if indices and rng.random() < 0.8 else _given(call)):
        return
    name = rng.choice(names)
    array = call.inputs[name].array.copy()
    if not (flat := array.reshape(-1)).size:
        return
    place = rng.choice([0, flat.size - 1, rng.randrange(flat.size)])
    where = rng.choice([place, place, slice(place, None), slice(None)])
    if array.dtype.kind in "iu":
        flat[where] = np.array(integer_near(rng, int(flat[place]), call) % 2**64, np.uint64).astype(array.dtype)
    elif rng.random() < 0.3:
        flat.view(np.uint8)[:] = _generator(rng).integers(256, size=array.nbytes, dtype=np.uint8)
    else:
        flat[where] = rng.choice(FLOATS)
    call.inputs[name] = call.inputs[name]._replace(array=array)


def change_presence(rng, call):
    if call.inputs:
        name = rng.choice(list(call.inputs))
        operand = call.inputs[name]
        if operand is None:
            del call.inputs[name]  # fit_inputs makes one up.
        else:
            call.inputs[name] = rng.choice([None, None, operand._replace(as_list=not operand.as_list)])


MUTATIONS = [change_field] * 4 + [replace_number] * 4 + [change_shape] * 3 + [change_values] * 4 + [change_presence]


def _generator(rng):
    return np.random.default_rng(rng.getrandbits(32))


def _invented(rng, call):
    shapes = [call.inputs[name].array.shape for name in _given(call)]
    extents = [extent for shape in shapes for extent in shape] + [1, rng.choice(EXTENTS)]
    shape = rng.choice([*shapes[:2], *([rng.choice(extents) for _ in range(rank)] for rank in (1, 1, 2, 2, 3))])
    shape = shape if math.prod(shape) <= MAX_ELEMENTS else [1]
    return Operand(_generator(rng).integers(rng.choice([0, 1]), rng.choice([2, 2, 5]), shape, np.int8))


def fit_inputs(rng, call, operation, relatives):
    """Give the call the inputs that this mode takes, with one of its combinations of dtypes and formats."""
    roles = operation.inputs
    for role in roles:
        if role.name not in call.inputs:
            known = [other.inputs[role.name] for other in relatives if other.inputs.get(role.name)]
            call.inputs[role.name] = rng.choice(known) if known and rng.random() < 0.7 else _invented(rng, call)
    inputs = {role.name: call.inputs[role.name] for role in roles}
    given = [(role, inputs[role.name]) for role in roles if inputs[role.name]]
    if given and (columns := list(range(len(roles[0].dtypes)))):
        rng.shuffle(columns)
        kinds = [(role, operand.desc[1:]) for role, operand in given]
        column = max(columns, key=lambda k: sum(kind == (role.dtypes[k], role.formats[k]) for role, kind in kinds))
        column = columns[0] if rng.random() < 0.1 else column
        for role, operand in given:
            array = operand.array.astype(numpy_dtype(role.dtypes[column]), copy=False)
            inputs[role.name] = operand._replace(array=array, format=role.formats[column])
    call.inputs.clear()
    call.inputs.update(inputs)


def follow_advice(call, message):
    """Give a tensor the shape that a refusal asks for, and return whether it asked for one."""
    found = _ADVICE.search(message)
    if not found or not call.inputs.get(found[1]):
        return False
    shape = list(map(int, found[2].split(","))) if found[2] else list(call.inputs[found[1]].array.shape)
    if found[3] and -len(shape) <= int(found[3]) < len(shape):
        shape[int(found[3])] = int(found[4])
    _resize(call, found[1], shape)
    return True
