"""Llama-family language models, built from ATB operators and graphs alone."""

from atb_py.models._config import Config
from atb_py.models._model import Model, load
from atb_py.models._settings import CheckpointError

__all__ = ["CheckpointError", "Config", "Model", "load"]
