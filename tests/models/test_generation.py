import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

import atb_py
from support.checkpoints import edit_json

PROMPT = [5, 17, 9]


@pytest.mark.parametrize("length", [1, 127, 513])
def test_decoding_agrees_with_the_logits_of_the_whole_text(model, rng, length):
    prompt = rng.integers(0, 50, length)

    new = model.generate_ids(prompt, 9, stop_at_eos=False)

    logits = model.logits([*prompt, *new])[length - 1 : -1]
    assert len(new) == 9
    np.testing.assert_allclose(logits[np.arange(9), new], logits.max(axis=1), atol=0.02)


def test_each_sequence_of_a_batch_ends_at_its_own_eos(model):
    prompts = [[id] * (1 + id % 5) for id in range(50)]
    endless = model.generate_ids(prompts, 12, stop_at_eos=False)
    expected = [ids[: next((i + 1 for i, id in enumerate(ids) if id in (3, 4)), 12)] for ids in endless]

    assert len({len(ids) for ids in expected}) > 2
    assert model.generate_ids(prompts, 12) == expected


def test_streaming_and_threads_give_the_same_ids(model):
    with ThreadPoolExecutor(3) as pool:
        streamed = list(pool.map(lambda _: list(model.stream_ids(PROMPT, 20, stop_at_eos=False)), range(3)))

    assert streamed == [model.generate_ids(PROMPT, 20, stop_at_eos=False)] * 3


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1.5, None, None), (None, 4, None), (2, 12, 0.6)])
def test_samples_follow_the_filtered_distribution(model, temperature, top_k, top_p):
    logits = model.logits([7])[0].astype(np.float64) / (temperature or 1)
    expected, kept = np.zeros(50), np.argsort(-logits)[:top_k]
    weights = np.exp(logits[kept]) / np.exp(logits[kept]).sum()
    kept = kept[weights.cumsum() - weights < (top_p or 2)]
    expected[kept] = np.exp(logits[kept]) / np.exp(logits[kept]).sum()

    drawn = model.generate_ids([[7]] * 2000, 1, temperature=temperature, top_k=top_k, top_p=top_p, seed=1)

    shares = np.bincount(np.ravel(drawn), minlength=50) / 2000
    assert np.all(np.abs(shares - expected) <= 5 * np.sqrt(expected / 2000))


def load_with(folder, **generation):
    edit_json(folder / "generation_config.json", **generation)
    return atb_py.models.load(folder, "float16")


def test_the_checkpoint_fills_in_the_options_that_a_call_leaves_out(folder, model):
    options = {"temperature": 1.7, "top_k": 9, "top_p": 0.8, "repetition_penalty": 1.5, "max_new_tokens": 23}
    configured = load_with(folder, do_sample=True, **options)

    def answer(model, **options):
        return model.generate_ids(PROMPT, stop_at_eos=False, seed=1, **options)

    assert answer(configured) == answer(model, repetition_penalty=1.5, max_new_tokens=23)
    assert answer(configured, repetition_penalty=1) == answer(model, max_new_tokens=23) != answer(configured)
    for given in {"temperature": 3}, {"top_k": 4}, {"top_p": 1}:
        assert answer(configured, **given) == answer(model, **options | given)


def test_answers_that_outgrow_the_first_cache_agree_with_the_logits(folder, rng):
    prompts = [rng.integers(0, 50, length).tolist() for length in (1, 400, 130, 690)]
    # The ban keeps the answers varied, so that they depend on what the cache holds.
    model = load_with(folder, max_length=700, no_repeat_ngram_size=3)

    answers = model.generate_ids(prompts, stop_at_eos=False)

    for prompt, answer in zip(prompts, answers, strict=True):
        text = prompt + answer
        assert len(text) == 700
        logits, followers = model.logits(text), {}
        for end in range(2, 700):
            banned = followers.setdefault(tuple(text[end - 2 : end]), [])
            if end >= len(prompt):
                assert text[end] not in banned
                assert logits[end - 1, text[end]] > np.delete(logits[end - 1], banned).max() - 0.02
            banned.append(text[end])


def test_a_limit_that_no_memory_could_hold_costs_only_what_the_answer_needs(folder, model):
    edit_json(folder / "config.json", max_position_embeddings=2**50)
    boundless = load_with(folder, max_length=2**50)

    assert list(islice(boundless.stream_ids(PROMPT), 300)) == model.generate_ids(PROMPT, 300, stop_at_eos=False)


def test_min_p_drops_the_tokens_far_less_likely_than_the_first(folder, model):
    logits = model.logits([7])[0]

    drawn = load_with(folder, min_p=0.3).generate_ids([[7]] * 500, 1, temperature=2, seed=1)

    assert set(np.ravel(drawn)) == set(np.flatnonzero(np.exp((logits - logits.max()) / 2) >= 0.3))


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"num_beams": 4}, {}, "num_beams is 4; this is not supported"),
        ({"cache_implementation": "quantized"}, {}, "cache_implementation is 'quantized'"),
        ({"penalty_alpha": 0.6}, {}, "penalty_alpha is 0.6"),
        ({"typical_p": 0.5}, {"top_k": 5}, "typical_p is 0.5"),
        ({"repetition_penalty": "1.1"}, {}, "repetition_penalty is '1.1'"),
        ({"suppress_tokens": ["a"]}, {}, "suppress_tokens is"),
        ({"bad_words_ids": [[50]]}, {}, "bad_words_ids is .* below 50"),
        ({"suppress_tokens": list(range(50))}, {}, "leaves no token to choose"),
        ({"max_length": 3}, {}, "max_length is 3; .* give max_new_tokens"),
    ],
)
def test_a_setting_that_cannot_be_applied_stops_only_generation(folder, model, settings, options, message):
    configured = load_with(folder, **settings)

    np.testing.assert_array_equal(configured.logits(PROMPT), model.logits(PROMPT))
    with pytest.raises(atb_py.models.CheckpointError, match=f"generation_config.json.*{message}"):
        configured.generate_ids(PROMPT, **options)


def test_a_seed_repeats_the_samples(model):
    first, again, other = (model.generate_ids(PROMPT, 20, stop_at_eos=False, top_k=9, seed=seed) for seed in (1, 1, 2))

    assert first == again != other


def test_the_context_bounds_the_default_length(model):
    assert len(model.generate_ids([1] * 698, stop_at_eos=False)) == 3
    assert model.generate_ids(PROMPT, 0) == []


@pytest.mark.parametrize(
    ("prompt", "options", "error", "message"),
    [
        ([], {}, ValueError, "the prompt is empty"),
        ([[1], []], {}, ValueError, "the prompt is empty"),
        ([1] * 701, {}, ValueError, "701 tokens, but the model's context holds 700"),
        ([1] * 699, {"max_new_tokens": 3}, ValueError, "allows 0 to 2"),
        ([1, 50], {}, ValueError, "token 1 is 50; the vocabulary has ids 0 to 49"),
        ([-1], {}, ValueError, "token 0 is -1"),
        ([1.0], {}, TypeError, "token 0 is of type float"),
        ("hello", {}, TypeError, r"generate\(\) takes text"),
        (PROMPT, {"temperature": float("nan")}, ValueError, "temperature is nan"),
        (PROMPT, {"top_k": 0}, ValueError, "top_k is 0"),
        (PROMPT, {"top_p": 1.5}, ValueError, "top_p is 1.5"),
        (PROMPT, {"repetition_penalty": 0}, ValueError, "repetition_penalty is 0"),
        (PROMPT, {"topk": 3}, TypeError, "no option topk; use .*top_k"),
    ],
)
def test_bad_requests_are_explained(model, prompt, options, error, message):
    with pytest.raises(error, match=message):
        model.generate_ids(prompt, **options)


def test_ctrl_c_ends_generation_and_leaves_the_model_usable(model):
    wanted = model.generate_ids([5, 6], 8, stop_at_eos=False)

    def generate_until_interrupted(delay):
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            model.generate_ids([5, 6], 600, stop_at_eos=False)

    for delay in (0.01, 0.023, 0.037):
        with pytest.raises(KeyboardInterrupt):
            generate_until_interrupted(delay)
        assert model.generate_ids([5, 6], 8, stop_at_eos=False) == wanted


@pytest.mark.parametrize("id", [-1, 50])
def test_decode_refuses_an_id_beyond_the_vocabulary(model, id):
    with pytest.raises(ValueError, match=f"token 1 is {id}; the vocabulary"):
        model.decode([1, id])


@pytest.mark.filterwarnings("error")
def test_ids_in_a_tensor_and_a_vanishing_temperature(model):
    prompt = atb_py.Tensor(np.array(PROMPT, np.int32))

    assert model.generate_ids(prompt, 3, temperature=1e-320) == model.generate_ids(PROMPT, 3)
