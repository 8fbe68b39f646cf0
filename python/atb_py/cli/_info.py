"""Show the version, the backend and the devices."""

import argparse

import atb_py
from atb_py._table import format_table


def run(arguments: argparse.Namespace) -> None:
    info = atb_py.backend_info()
    emulated = ", emulated on the CPU" if info.name == "host" else ""
    rows = [
        ("version", atb_py.__version__),
        ("backend", info.name),
        ("ATB interface", info.atb_version),
        ("devices", f"{atb_py.device_count()} x {info.soc}{emulated}"),
        ("instruction set", info.instruction_set),
        ("threads", str(info.threads)),
        ("arrays", "used in place" if info.borrows_host_memory else "copied to the device"),
        ("operators", str(len(atb_py.operators()))),
        ("SDK", str(atb_py.sdk_path())),
    ]
    host_only = () if info.name == "host" else ("instruction set", "threads", "SDK")
    print(format_table([row for row in rows if row[0] not in host_only]))
