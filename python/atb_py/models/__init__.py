"""Llama-family language models, built from ATB operators and graphs alone."""

from atb_py.models._config import CheckpointError, Config
from atb_py.models._model import Model, load

__all__ = ["CheckpointError", "Config", "Model", "load"]
