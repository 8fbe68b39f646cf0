"""Compiles users' C++ and Ascend C against the SDK, and keeps the results in a cache."""
