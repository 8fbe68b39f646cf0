import json
import subprocess
import sys

import pytest

import atb_py
from support.checkpoints import (
    SMOLLM2,
    assert_as_exact_as_transformers,
    assert_greedy,
    edit_json,
    smollm2_folder,
    write_checkpoint,
)

pytestmark = pytest.mark.slow

TRAINED = {"original_max_position_embeddings": 325, "factor": 4.0}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 5e5, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **TRAINED}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, **TRAINED}
VARIANTS = {
    "llama": {},
    "llama-tied-sharded": {"tie_word_embeddings": True, "shard_size": "60KB"},
    "llama-biases": {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 6},
    "llama-linear-rope": {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}},
    "llama-dynamic-rope": {"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0}},
    "llama3": {"rope_parameters": LLAMA3},
    "qwen2": {"family": "Qwen2"},
    "qwen2-yarn": {"family": "Qwen2", "rope_parameters": YARN},
    "qwen2-yarn-tuned": {
        "family": "Qwen2",
        "rope_parameters": YARN | {"beta_fast": 8, "truncate": False, "mscale": 2.0, "mscale_all_dim": 0.5},
    },
    "qwen3": {"family": "Qwen3", "head_dim": 48, "num_key_value_heads": 1},
}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_over_several_chunks(tmp_path, rng, variant, dtype):
    checkpoint = write_checkpoint(tmp_path, **VARIANTS[variant])
    ids = rng.integers(0, 203, 531)

    assert_as_exact_as_transformers(atb_py.models.load(checkpoint, dtype).logits(ids), checkpoint, ids, dtype)


def test_rope_settings_in_their_older_spelling(tmp_path, rng):
    checkpoint, ids = write_checkpoint(tmp_path, rope_parameters=LLAMA3), rng.integers(0, 203, 77)
    settings = json.loads((checkpoint / "config.json").read_text())
    rope = settings.pop("rope_parameters")
    settings |= {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}
    (checkpoint / "config.json").write_text(json.dumps(settings))

    assert_as_exact_as_transformers(atb_py.models.load(checkpoint).logits(ids), checkpoint, ids, "bfloat16")


@pytest.mark.parametrize(
    "changes",
    [
        {"architectures": ["LlamaForCausalLM"]},
        {"tie_word_embeddings": True},
        {"num_hidden_layers": 1, "layer_types": None},
        {"rope_parameters": YARN, "original_max_position_embeddings": 40},
        {"rope_parameters": YARN | {"factor": None}, "use_sliding_window": True, "sliding_window": 90}
        | {"layer_types": ["full_attention", "sliding_attention"]},
        {"rope_parameters": LLAMA3 | {"low_freq_factor": 4.0, "high_freq_factor": 1.0}},
    ],
    ids=["model-type", "own-head", "spare-weights", "outer-length", "yarn-in-a-window", "llama3-without-a-ramp"],
)
def test_a_config_that_says_two_things_is_read_as_transformers_reads_it(tmp_path, rng, changes):
    checkpoint, ids = write_checkpoint(tmp_path, **VARIANTS["qwen3"]), rng.integers(0, 203, 77)
    edit_json(checkpoint / "config.json", **changes)

    assert_as_exact_as_transformers(atb_py.models.load(checkpoint).logits(ids), checkpoint, ids, "bfloat16")


@pytest.mark.parametrize("variant", ["llama", "qwen2-yarn", "qwen3"])
def test_a_batch_of_unequal_prompts_is_continued_greedily(tmp_path, rng, variant):
    checkpoint = write_checkpoint(tmp_path, **VARIANTS[variant])
    prompts = [rng.integers(0, 203, length).tolist() for length in (1, 120, 1025, 7, 512)]

    answers = atb_py.models.load(checkpoint, "float16").generate_ids(prompts, 19, stop_at_eos=False)

    assert [len(answer) for answer in answers] == [19] * 5
    for prompt, answer in zip(prompts, answers, strict=True):
        assert_greedy(answer, checkpoint, prompt, slack=0.03)


@pytest.fixture(scope="module")
def smollm2():
    smollm2_folder()
    return atb_py.models.load(SMOLLM2)


def test_smollm2_logits(smollm2):
    ids = smollm2.encode("Name three rivers of Europe, and say for each of them which sea it flows into.")

    assert_as_exact_as_transformers(smollm2.logits(ids), smollm2_folder(), ids, "bfloat16")


def test_smollm2_chat(smollm2):
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(smollm2_folder())
    messages = [{"role": "user", "content": "What is the capital of France? ¿Sí? 你好   12"}]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    ids = smollm2.encode(messages)

    answer = smollm2.generate_ids(ids, 24)

    assert ids == tokenizer(text, add_special_tokens=False).input_ids == smollm2.encode(messages[0]["content"])
    assert_greedy(answer, smollm2_folder(), ids, slack=0.5)
    assert "".join(smollm2.stream(messages, 24)) == tokenizer.decode(answer, skip_special_tokens=True)


def test_the_generate_command(smollm2):
    command = [sys.executable, "-m", "atb_py", "generate", SMOLLM2, "What is the capital of France?"]

    result = subprocess.run([*command, "--max-new-tokens", "12"], capture_output=True, text=True, check=True)

    assert "Paris" in result.stdout
    assert result.stderr.rstrip().endswith("tokens/s")
