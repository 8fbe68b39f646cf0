"""Calls as plain data, and the valid ones that mutation starts from."""

import copy
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

import atb_py
from atb_py import _samples


class Operand(NamedTuple):
    """An input. Its array is never changed, so calls share it."""

    array: np.ndarray
    format: str = "nd"
    as_list: bool = False  # Each row is an array of its own.

    @property
    def desc(self):
        return atb_py.TensorDesc(self.array.shape, self.array.dtype, self.format)

    def __str__(self):
        values = f" = {self.array.ravel().tolist()}" if self.array.dtype.kind in "iu" and self.array.size <= 24 else ""
        return f"{'list of ' if self.as_list else ''}{self.desc}{values}"


class Call(NamedTuple):
    name: str
    param: dict
    inputs: dict  # By name: an Operand or None.

    def copy(self):
        return Call(self.name, copy.deepcopy(self.param), dict(self.inputs))

    def __str__(self):
        defaults = atb_py.default_param(self.name)
        changed = {key: value for key, value in self.param.items() if value != defaults.get(key)}
        return "\n  ".join([f"{self.name} {changed}", *(f"{name}: {value}" for name, value in self.inputs.items())])


def _operand(value, role):
    if value is None:
        return None
    if isinstance(value, atb_py.Tensor):
        return Operand(value.numpy(), value.format)
    if isinstance(value, np.ndarray):
        return Operand(np.array(value, value.dtype.newbyteorder("="), order="C"))
    if role.as_list:
        return Operand(np.stack([np.asarray(item) for item in value]), as_list=True)
    return Operand(np.array(value, role.dtypes[0]))


def call_of(operation, values):
    inputs = {role.name: _operand(value, role) for role, value in zip(operation.inputs, values, strict=True)}
    return Call(operation.name, operation.param, inputs)


def sample_calls(name):
    samples = [_samples.make_sample(label) for label in _samples.labels() if _samples.operator_of(label) == name]
    return [call_of(atb_py.Operation(name, sample.param), sample.inputs) for sample in samples]


def recorded_calls(folder, name):
    """Return what ``support.fuzz.record`` has kept."""
    path = Path(folder, f"{name}.pickle")
    return pickle.loads(path.read_bytes()) if path.exists() else []
