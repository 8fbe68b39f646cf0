"""Each translation against the operator's kernels. A case is exported for one ``n`` and run for another too."""

import re
from pathlib import Path

import numpy as np
import pytest

import atb_py
from atb_py import _samples
from atb_py.onnx._operators import TRANSLATIONS
from support import f16
from support.onnx_cases import CASES, make_case
from support.onnx_models import check_export, run_model


@pytest.mark.parametrize("atb_domain", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("label", CASES)
def test_an_export_matches_the_kernels_at_other_sizes_too(label, atb_domain):
    operation, precision, examples, others = make_case(label, 5, 6)

    check_export(operation, examples, others, precision=precision, atb_domain=atb_domain)


WITHOUT_A_CASE = set(TRANSLATIONS) - {f"{name}Operation" for name, _, _ in CASES.values()}


@pytest.mark.slow
@pytest.mark.parametrize("label", [x for x in _samples.labels() if _samples.operator_of(x) in WITHOUT_A_CASE])
def test_the_other_operators_export_their_sample_calls(label):
    sample = _samples.make_sample(label)
    operation = atb_py.Operation(_samples.operator_of(label), sample.param)

    check_export(operation, sample.inputs, precision="quantising")


def test_the_manual_lists_what_is_translated():
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    covered, uncovered = page.split("## What is translated")[1].split("These have no translation")[:2]

    def named(text):
        return {f"{word}Operation" for word in re.findall(r"\w+", text.split("\n## ")[0])} & set(atb_py.operators())

    assert set(TRANSLATIONS) == named(covered) <= set(map(_samples.operator_of, _samples.labels()))
    assert not named(uncovered) & set(TRANSLATIONS)


def test_the_lower_bound_of_int8_follows_the_environment(monkeypatch):
    monkeypatch.setenv("ASDOPS_QUANT_MIN_NEG_127", "1")
    x = np.full((1, 32), -500, f16)

    model = atb_py.onnx.export(atb_py.Operation("ElewiseOperation", {"elewiseType": "ELEWISE_QUANT"}), (x,))

    assert (run_model(model, x)[0] == -127).all()
