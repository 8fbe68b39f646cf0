import json

import numpy as np
import pytest

import atb_py
from atb_py import _samples
from atb_py.cli import main


def compare(capsys, *words):
    status = main(["compare", *map(str, words)])
    printed = capsys.readouterr()
    return status, printed.out + printed.err


@pytest.fixture
def record(tmp_path, capsys):
    path = tmp_path / "host.npz"
    assert compare(capsys, "--record", path, "SoftmaxOperation", "KvCache", "Linear/bias")[0] == 0
    return path


def edit(path, change):
    entries = dict(np.load(path))
    manifest = json.loads(entries["manifest"].tobytes())
    change(manifest, entries)
    np.savez(path, **entries | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})


def test_every_compute_operator_has_a_sample():
    built_in = {name for name in atb_py.operators() if hasattr(atb_py, name.replace("Operation", "Param"))}
    compute = {name for name in built_in if "rankSize" not in atb_py.default_param(name)}

    # ATB refuses LinearSparse on a 910B.
    assert compute - set(map(_samples.operator_of, _samples.labels())) == {"LinearSparseOperation"}


@pytest.mark.slow
def test_every_sample_runs_and_gives_finite_results_that_repeat(tmp_path, capsys):
    path = tmp_path / "all.npz"

    recorded, compared = compare(capsys, "--record", path), compare(capsys, "--against", path)

    assert (recorded[0], compared[0]) == (0, 0), recorded[1]
    assert compared[1].endswith(f"\nagrees: {len(_samples.labels())}\n")
    for label, sample in atb_py._comparison.read(path).samples.items():
        assert sample.results, label
        for name, result in sample.results.items():
            assert np.isfinite(result.astype(np.float64)).all(), (label, name)
            assert result.any(), (label, name)


@pytest.mark.parametrize(("error", "verdict"), [(2**-12, "agrees   Softmax\n"), (2**-10, "differs  Softmax: ")])
def test_results_are_held_to_the_standard(record, capsys, error, verdict):
    def shift(_, entries):
        entries[next(key for key in entries if key.startswith("Softmax:"))].view(np.float32)[3] += error

    edit(record, shift)
    status, printed = compare(capsys, "--against", record, "Softmax")

    assert verdict in printed
    assert (status, "at [0, 3]" in printed) == ((1, True) if "differs" in verdict else (0, False))


def test_an_input_that_is_written_is_compared(record, capsys):
    edit(record, lambda _, entries: entries["KvCache:past"].fill(0))

    assert "differs  KvCache: past: " in compare(capsys, "--against", record, "KvCache")[1]


def test_a_comparison_of_nothing_is_no_success(record, capsys):
    status, printed = compare(capsys, "--against", record, "Sort")

    assert (status, "skipped  Sort: the record lacks it" in printed) == (1, True)


def test_every_name_must_be_compared(record, capsys):
    status, printed = compare(capsys, "--against", record, "KvCache", "Sort")

    assert (status, "no sample of Sort was compared" in printed) == (1, True)
    assert compare(capsys, "--against", record)[0] == 0


def test_a_record_that_is_nearly_all_skipped_is_no_success(record, capsys):
    def add_others(manifest, _):
        manifest["samples"] |= {f"Other/{index}": {"checksum": 0, "results": {}} for index in range(50)}

    edit(record, add_others)
    status, printed = compare(capsys, "--against", record)

    assert (status, "recorded samples were compared" in printed) == (1, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2), "has format 2"),
        (lambda manifest, _: manifest["samples"]["KvCache"].update(checksum=0), "the record is of other inputs"),
        (lambda manifest, _: manifest["samples"]["KvCache"].update(results={}), "has no result called past"),
        (lambda manifest, _: manifest.update(samples=[]), "is damaged"),
        (lambda _, entries: entries.pop("KvCache:past"), "is damaged"),
    ],
)
def test_a_record_that_does_not_fit_is_refused(record, capsys, change, message):
    edit(record, change)
    status, printed = compare(capsys, "--against", record, "KvCache")

    assert (status, message in printed) == (1, True)


@pytest.mark.parametrize("length", [0, 3, 1000])
def test_a_truncated_record_is_refused(record, capsys, length):
    record.write_bytes(record.read_bytes()[:length])

    assert "is damaged" in compare(capsys, "--against", record)[1]


def test_mistakes_leave_an_earlier_record_alone(record, capsys):
    before = record.read_bytes()

    assert "no sample is called 'Linaer'" in compare(capsys, "--record", record, "Linaer")[1]
    assert "a folder that exists" in compare(capsys, "--record", record.parent / "none" / "x.npz")[1]
    assert (record.read_bytes(), list(record.parent.iterdir())) == (before, [record])


def test_recording_again_keeps_a_link_and_the_mode(record, capsys):
    (link := record.with_name("link")).symlink_to(record)
    record.chmod(0o600)

    assert compare(capsys, "--record", link, "Sort")[0] == 0
    assert (link.is_symlink(), record.stat().st_mode & 0o777) == (True, 0o600)
    assert compare(capsys, "--against", record, "Sort")[0] == 0
