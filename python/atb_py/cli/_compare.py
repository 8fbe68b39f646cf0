"""Compare every compute operator between two builds, such as the host's and an NPU's.

  atb-py compare --record host.npz     with the host build
  atb-py compare --against host.npz    on the device

Both run the same seeded calls. Results must agree to ATB's standard of precision for each operator; if one does not, or
a call fails, the exit status is 1. What the installed ATB lacks is skipped, but skipping nearly everything, or all of
an operator that was named, is a failure too.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--record", metavar="FILE", type=Path, help="write this build's results")
    action.add_argument("--against", metavar="FILE", type=Path, help="compare this build's results with a record")
    action.add_argument("--list", action="store_true", help="show the samples' names")
    parser.add_argument("names", metavar="NAME", nargs="*", help="only these, such as Linear or Linear/bias")


def run(arguments: argparse.Namespace) -> int:
    from atb_py import _comparison

    labels = _comparison.select(arguments.names)
    if arguments.list:
        print(*labels, sep="\n")
        return 0
    outcomes: Iterator[_comparison.Outcome]
    record = None
    if arguments.record:
        outcomes = _comparison.record(arguments.record, labels)
    else:
        record = _comparison.read(arguments.against)
        print(f"record: {record.origin}\nhere:   {_comparison.describe_build()}")
        outcomes = map(partial(_comparison.check, against=record), labels)
    counts: Counter[str] = Counter()
    compared = set()
    for label, verdict, reason in outcomes:
        counts[verdict] += 1
        if verdict != "skipped":
            compared.add(label)
        # Flushed, so that if a device brings the process down, the last line shows how far it came.
        print(f"{verdict:9}{label}{': ' if reason else ''}{reason}", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in counts.items()))
    if record and (shortfall := _comparison.shortfall(arguments.names, compared, record)):
        print(shortfall)
        return 1
    return int(bool(counts["differs"] or counts["fails"]))
