"""A checkpoint's generation settings, against transformers."""

import pytest

import atb_py
from atb_py.models import _generation_settings as tables
from support.checkpoints import edit_json

pytestmark = pytest.mark.slow

# In every case below, each greedy choice leads by far more than float16's error.
PROMPTS = [[26], [27, 11, 15, 29, 21], [33, 9, 22, 29, 40, 40, 5, 30, 48]]


def test_every_setting_of_transformers_is_applied_refused_or_known_to_be_harmless():
    settings = pytest.importorskip("transformers").GenerationConfig().to_dict()
    groups = tables.APPLIED, tables.HARMLESS, tables.REFUSED, tables.REFUSED_WHEN_GREEDY, tables.REFUSED_WHEN_SAMPLING

    assert [key for key in settings if sum(key in group for group in groups) != 1] == []


def test_the_defaults_of_transformers_change_nothing(folder, model):
    defaults = pytest.importorskip("transformers").GenerationConfig._get_default_generation_params()
    edit_json(folder / "config.json", **defaults)
    configured = atb_py.models.load(folder, "float16")

    for options in {}, {"top_p": 0.9, "seed": 1}:
        assert configured.generate_ids(PROMPTS, 9, **options) == model.generate_ids(PROMPTS, 9, **options)


def reference_answers(folder, **options):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder)
    prompts = [torch.tensor([prompt]) for prompt in PROMPTS]
    texts = [reference.generate(ids, attention_mask=ids >= 0, do_sample=False, **options)[0] for ids in prompts]
    return [text[len(prompt) :].tolist() for text, prompt in zip(texts, PROMPTS, strict=True)]


# Each is made from the answers that the prompts get without it, so that it has something to change.
CASES = {
    "repetition_penalty": lambda plain: {"repetition_penalty": 1.7},
    "no_repeat_ngram_size": lambda plain: {"no_repeat_ngram_size": 2, "repetition_penalty": 0.3},
    "no_repeated_token": lambda plain: {"no_repeat_ngram_size": 1},
    "suppress_tokens": lambda plain: {"suppress_tokens": [*plain[0][:3], 99]},
    "begin_suppress_tokens": lambda plain: {"begin_suppress_tokens": [answer[0] for answer in plain]},
    "bad_words_ids": lambda plain: {
        "bad_words_ids": [plain[0][1:3], plain[1][:1], [PROMPTS[2][-1], plain[2][0]], plain[0][:1]],
        "eos_token_id": plain[0][0],
    },
    "sequence_bias": lambda plain: {
        "sequence_bias": [[[20], 1.5], [[*plain[1][:2], 20], 9.0], [plain[0][:2], -9.0]],
        "repetition_penalty": 1.2,
    },
    "min_length": lambda plain: {"min_length": 8, "eos_token_id": [answer[1] for answer in plain]},
    "min_new_tokens": lambda plain: {"min_new_tokens": 3, "min_length": 12, "eos_token_id": plain[1][:4]},
    "forced_bos_token_id": lambda plain: {"forced_bos_token_id": 5, "begin_suppress_tokens": list(range(6, 48))},
    "forced_eos_token_id": lambda plain: {"forced_eos_token_id": [21, 22]},
    "max_length": lambda plain: {"max_length": 12, "max_new_tokens": None},
    "max_new_tokens": lambda plain: {"max_length": 12, "max_new_tokens": 5},
}


@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
@pytest.mark.parametrize("case", CASES)
def test_a_setting_gives_the_greedy_tokens_of_transformers(folder, model, case, file):
    plain = model.generate_ids(PROMPTS, 10, stop_at_eos=False)
    settings = {"max_new_tokens": 10, "eos_token_id": None} | CASES[case](plain)
    edit_json(folder / "generation_config.json", **settings)
    expected = reference_answers(folder)
    if file == "config.json":
        (folder / "generation_config.json").unlink()
        edit_json(folder / file, **settings)

    assert atb_py.models.load(folder, "float16").generate_ids(PROMPTS) == expected != plain


def test_config_json_counts_only_without_a_generation_config(folder, model):
    plain = model.generate_ids(PROMPTS, 10, stop_at_eos=False)
    edit_json(folder / "config.json", repetition_penalty=1.7, eos_token_id=plain[0][2])
    assert atb_py.models.load(folder, "float16").generate_ids(PROMPTS, 10) == reference_answers(
        folder, max_new_tokens=10
    )

    edit_json(folder / "generation_config.json", max_new_tokens=10)
    assert atb_py.models.load(folder, "float16").generate_ids(PROMPTS) == reference_answers(folder) == plain
