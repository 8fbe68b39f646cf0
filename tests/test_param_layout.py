"""The parameter structs have ATB's layout, defaults and enumerators."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.documents import SHARED

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = SHARED / "spec" / "params.json"


def enum_facts(enum):
    name = enum["enum"]
    yield f"sizeof({name}) == sizeof({enum['underlying']})"
    for enumerator, value in enum["values"].items():
        yield f"{name}::{enumerator} == {value}"


def default_fact(name, field):
    member, default = f"{name}().{field['name']}", field.get("default")
    if "length" in field:
        return f"sizeof({member}) == {field['length']} && AllZero({member})"
    if default is None:
        return f"{member} == nullptr"
    if isinstance(default, list):
        items = (f"{member}.at({i}) == {item}" for i, item in enumerate(default))
        return " && ".join([f"{member}.size() == {len(default)}", *items])
    return f"{member} == static_cast<{field['type']}>({json.dumps(default)})"


def struct_facts(scope, struct):
    name = f"{scope}::{struct['name']}"
    yield f"sizeof({name}) == {struct['sizeof']}"
    for enum in struct.get("enums", []):
        yield from enum_facts(enum)
    for nested in struct.get("structs", []):
        yield from struct_facts(name, nested)
    for field in struct["fields"]:
        yield f"offsetof({name}, {field['name']}) == {field['offset']}"
        yield f"std::is_same_v<std::remove_extent_t<decltype({name}::{field['name']})>, {field['type']}>"
        if field.get("default") != {}:
            yield default_fact(name, field)
    if struct.get("operator_eq"):
        yield f"{name}() == {name}()"


PROGRAM = """
#include <cstdio>
#include <type_traits>
#include "atb/atb_infer.h"
using namespace atb;
template <size_t N> bool AllZero(const uint8_t (&bytes)[N])
{
    for (uint8_t byte : bytes) if (byte != 0) return false;
    return true;
}
#define FACT(...) if (!(__VA_ARGS__)) std::puts(#__VA_ARGS__);
int main() {
%s
}
"""


@pytest.mark.slow
@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference layout is not here")
def test_structs_match_the_reference(tmp_path):
    reference = json.loads(REFERENCE.read_text())
    facts = [fact for enum in reference["enums"] for fact in enum_facts(enum)]
    facts += [fact for struct in reference["structs"] for fact in struct_facts(struct["namespace"], struct)]
    source, program = tmp_path / "layout.cpp", tmp_path / "layout"
    source.write_text(PROGRAM % "\n".join(f"FACT({fact})" for fact in facts))
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-std=c++17", "-w", f"-I{ROOT / 'include'}", source, "-o", program], check=True)

    false_facts = subprocess.run([program], check=True, capture_output=True, text=True).stdout

    assert len(facts) > 1000
    assert false_facts == ""
