"""Lay out a copy of our SDK's public headers and libraries as CANN and ATB are: make.py SDK FOLDER current|old.

Like the vendor's, the headers have no Addcustom and say nothing of visibility. The old release lacks what CANN 8.1
lacks, and an operator, a field and an enumerator besides; its SVector has the vendor's quirks.
"""

import re
import shutil
import sys
from pathlib import Path


def struct(name):
    return rf"(?s)\nstruct {name} \{{.*?\n\}};"


VENDOR = [("atb/params/elementwise.h", struct("AddcustomParam"), "")]
OLD = [
    ("atb/types.h", r"enum class LogLevel.*", ""),
    ("atb/types.h", r'#include "aclnn/acl_meta.h"', ""),
    ("atb/types.h", r"(?s)struct AclNNIntArray.*(?=\} // namespace atb)", ""),
    ("atb/utils.h", r"static Status (Set|Reset)LogLevel.*", ""),
    ("atb/context.h", r"(?s)enum LaunchMode.*?\};", ""),
    ("atb/context.h", r"virtual .*LaunchMode.*", ""),
    ("atb/context.h", r"Status CreateContext\(Context \*\*context,[^;]*;", ""),
    ("atb/common_op_params.h", struct("IfCondParam"), ""),
    ("acl/acl_base.h", r"ACL_(HIFLOAT8|FLOAT[468]_E\w+) = \d+,", ""),
    ("atb/params/latent_attention.h", struct("RingMLAParam"), ""),
    # Renamed rather than removed, since the libraries keep their layout.
    ("atb/params/elementwise.h", r"\bvarAttr\b", "unnamedField"),
    ("atb/params/elementwise.h", r"\bELEWISE_TANH\b", "UNNAMED_ENUMERATOR"),
    ("atb/params/norm.h", r"\bpostNormParam\b", "unnamedStruct"),
    ("atb/svector.h", r"reserve\(size_ \+ 1\);", "throw MaxSizeExceeded();"),
    ("atb/svector.h", r"reserve\(count\);(?=\s*Shrink)", "if (count > capacity_) throw MaxSizeExceeded();"),
    ("atb/svector.h", r"#include <utility>", "#include <type_traits>\n#include <utility>"),
    (
        "atb/svector.h",
        r"if \(count <= capacity_\) \{",
        "if (count > DEFAULT_SVECTOR_SIZE) { clear(); if (!std::is_trivially_copyable_v<T>) throw MaxSizeExceeded(); }"
        r"\n\g<0>",
    ),
]


def main(sdk, folder, release):
    sdk, folder = Path(sdk), Path(folder)
    homes = {"atb": "atb", "acl": "toolkit", "hccl": "toolkit"} | ({} if release == "old" else {"aclnn": "toolkit"})
    shutil.rmtree(folder, ignore_errors=True)
    for name, home in homes.items():
        shutil.copytree(sdk / "include" / name, folder / home / "include" / name)
    shutil.copytree(sdk / "lib", folder / "atb/lib", ignore=shutil.ignore_patterns("libatb_json.so"))
    shutil.copytree(sdk / "lib64", folder / "toolkit/lib64")
    for header in folder.rglob("*.h"):
        header.write_text(re.sub(r"#pragma GCC visibility.*", "", header.read_text()))
    for path, pattern, replacement in VENDOR + (OLD if release == "old" else []):
        header = folder / homes[path.partition("/")[0]] / "include" / path
        text, count = re.subn(pattern, replacement, header.read_text())
        if not count:
            sys.exit(f"{header} no longer has {pattern}; update {__file__}")
        header.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
