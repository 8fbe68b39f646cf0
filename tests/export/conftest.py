import importlib.util

if not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
    collect_ignore_glob = ["test_*.py"]
