"""The generation settings that change the logits before a token is chosen, greedily or not."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from atb_py.models._config import Config
from atb_py.models._settings import CheckpointError, Settings, is_list_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _sequence_biases(settings: Settings, config: Config) -> dict[tuple[int, ...], float]:
    """What is added to the logit of each sequence's last token, where the text ends with the rest of it."""

    def is_sequence(ids: Any) -> bool:
        return is_list_of(lambda id: type(id) is int and 0 <= id < config.vocabulary)(ids) and len(ids) > 0

    def is_pair(pair: Any) -> bool:
        return isinstance(pair, list) and len(pair) == 2 and is_sequence(pair[0]) and type(pair[1]) in (int, float)

    sequence = f"token ids below {config.vocabulary}"
    pairs = settings.get("sequence_bias", is_list_of(is_pair), f"a list of [[{sequence}], bias]", [])
    words = settings.get("bad_words_ids", is_list_of(is_sequence), f"a list of [{sequence}]", [])
    # An answer must be able to end, so an end-of-sequence token alone is no bad word.
    banned = {tuple(ids): -math.inf for ids in words if len(ids) > 1 or ids[0] not in config.eos_ids}
    return {tuple(ids): bias for ids, bias in pairs} | banned


def _ngram_repeaters(text: NDArray[Any], size: int) -> NDArray[Any]:
    """The tokens with which the text's last ``size`` tokens would be a run that it already has."""
    runs = np.lib.stride_tricks.sliding_window_view(text, size)
    return np.asarray(runs[(runs[:, :-1] == text[len(text) - size + 1 :]).all(axis=1), -1])


class LogitRules:
    """False if there is nothing to apply, in which case the logits can stay on the device."""

    def __init__(self, settings: Settings, config: Config, repetition_penalty: float | None) -> None:
        if repetition_penalty is not None and not 0 < repetition_penalty < math.inf:
            raise ValueError(f"repetition_penalty is {repetition_penalty}; use a positive number, or 1 for none")

        def ids(key: str) -> list[int]:
            return [id for id in settings.token_ids(key) if id < config.vocabulary]

        self._file = settings.file
        self._biases = _sequence_biases(settings, config)
        self._penalty = np.float32(repetition_penalty or settings.positive("repetition_penalty", 1))
        self._ngram_size = settings.whole("no_repeat_ngram_size")
        self._eos = ids("eos_token_id")
        self._min_new_tokens = settings.whole("min_new_tokens")
        self._min_length = 0 if "min_new_tokens" in settings else settings.whole("min_length")
        self._forced_bos, self._forced_eos = ids("forced_bos_token_id"), ids("forced_eos_token_id")
        self._suppressed, self._suppressed_first = ids("suppress_tokens"), ids("begin_suppress_tokens")

    def __bool__(self) -> bool:
        lengths = self._ngram_size, self._min_new_tokens, self._min_length
        tokens = self._biases, self._forced_bos, self._forced_eos, self._suppressed, self._suppressed_first
        return bool(self._penalty != 1) or any(lengths) or any(tokens)

    def apply(self, logits: NDArray[np.float32], text: NDArray[Any], prompt_length: int, limit: int) -> None:
        """Edit the logits that follow ``text``, a prompt and its answer so far. The order is that of transformers."""
        if not math.isfinite(logits.max()):
            return  # The sampler reports this, and no rule may hide it.
        answered = len(text) - prompt_length
        for ids, bias in self._biases.items():
            if len(ids) == 1 or tuple(text[1 - len(ids) :].tolist()) == ids[:-1]:
                logits[ids[-1]] += bias
        if self._penalty != 1:
            seen = logits[text]
            logits[text] = np.where(seen < 0, seen * self._penalty, seen / self._penalty)
        if 0 < self._ngram_size <= len(text):
            logits[_ngram_repeaters(text, self._ngram_size)] = -np.inf
        if answered < self._min_new_tokens or len(text) < self._min_length:
            logits[self._eos] = -np.inf
        for forced, is_due in (self._forced_bos, len(text) == 1), (self._forced_eos, answered == limit - 1):
            if forced and is_due:
                logits[:] = -np.inf
                logits[forced] = 0
        logits[self._suppressed] = -np.inf
        first_free = 1 if self._forced_bos and prompt_length == 1 else 0
        if answered == first_free:
            logits[self._suppressed_first] = -np.inf
        if not math.isfinite(logits.max()):
            raise CheckpointError(f"{self._file} leaves no token to choose; relax the keys that ban or bias tokens")
