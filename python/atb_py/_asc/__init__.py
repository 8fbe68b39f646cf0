"""Turns Ascend C sources into C++ that a host compiler takes, line for line.

The SDK ships a copy of this package for CMake to run, so it imports nothing but itself and the standard library.
"""

SOURCE_SUFFIXES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
