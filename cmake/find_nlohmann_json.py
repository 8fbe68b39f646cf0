"""Print the include folder and the licence file of the installed nlohmann-json package as a CMake list."""

import sys
from importlib import metadata
from pathlib import Path


def main() -> None:
    try:
        files = [Path(str(file.locate())).resolve() for file in metadata.files("nlohmann-json") or []]
    except metadata.PackageNotFoundError:
        sys.exit(f"nlohmann-json is missing: {sys.executable} -m pip install nlohmann-json==3.12.0")
    header = next(file for file in files if file.match("nlohmann/json.hpp"))
    licence = next(file for file in files if file.name.upper().startswith("LICEN"))
    print(f"{header.parent.parent};{licence}")


if __name__ == "__main__":
    main()
