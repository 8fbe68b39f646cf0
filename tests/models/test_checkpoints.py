import json
import shutil

import numpy as np
import pytest

from atb_py.cli import main
from atb_py.models import CheckpointError, load


@pytest.fixture
def folder(plain_checkpoint, tmp_path):
    return shutil.copytree(plain_checkpoint, tmp_path / "my model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["GPT2LMHeadModel"]}, "architecture GPT2LMHeadModel is not supported; use LlamaForCausalLM"),
        ({"hidden_act": "gelu"}, "activation 'gelu' is not supported"),
        ({"quantization_config": {"bits": 4}}, "quantised checkpoints"),
        ({"rope_scaling": {"type": "longrope"}}, "rope scaling 'longrope' is not supported"),
        ({"rope_scaling": {"type": "linear"}}, "lacks factor"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"head_dim": 256}, "head size is 256"),
        ({"vocab_size": None}, "lacks vocab_size"),
        ({"num_hidden_layers": "two"}, "num_hidden_layers is 'two'"),
        ({"num_hidden_layers": 2}, "lacks the weight model.layers.1.input_layernorm.weight"),
        ({"intermediate_size": 48}, r"gate_proj.weight has shape \[40, 32\], but config.json implies \[48, 32\]"),
    ],
)
def test_an_unsupported_or_wrong_config_names_the_cause(folder, changes, message):
    edit_config(folder, **changes)

    with pytest.raises(CheckpointError, match=message):
        load(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
@pytest.mark.parametrize("share", [0, 0.01, 0.99])
def test_a_truncated_file_is_named(folder, name, share):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(share * len(content))])

    with pytest.raises(CheckpointError, match=f"{name} is truncated or damaged"):
        load(folder)


def test_missing_parts_are_named(folder):
    with pytest.raises(CheckpointError, match=r"has no tokenizer\.json"):
        load(folder).generate("hello")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "second.safetensors"}}')
    with pytest.raises(CheckpointError, match=r"lacks second\.safetensors"):
        load(folder)
    with pytest.raises(CheckpointError, match="there is no folder"):
        load(str(folder / "absent"))


def test_float32_is_refused(folder):
    with pytest.raises(ValueError, match="only bfloat16 and float16"):
        load(folder, np.float32)


def test_a_config_saved_on_windows_reads_the_same(folder, model):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-8-sig", newline="\r\n")

    assert load(folder).config == model.config


@pytest.fixture
def talker(folder):
    tokenizers = pytest.importorskip("tokenizers")
    vocabulary = {
        f"<0x{byte:02X}>": id for id, byte in enumerate([*b"abcdefghijklmnopqrstuvwxyz <>/:0123456789", 0xC3])
    }
    vocabulary |= {f"<0x{0xA4 + index:02X}>": len(vocabulary) + index for index in range(8)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.decoder = tokenizers.decoders.ByteFallback()
    tokenizer.save(str(folder / "tokenizer.json"))
    template = "{{ bos_token }}{% for m in messages %}{{ m.role }}:{{ m.content }}/{% endfor %}>"
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": template, "bos_token": {"content": "<"}})
    )
    return folder


def test_the_chat_template_frames_a_prompt(talker):
    model = load(talker)

    assert model.decode(model.encode("café")) == "<user:café/>"
    assert model.decode(model.encode("café", chat=False)) == "café"
    assert model.generate(["a", [{"role": "user", "content": "b"}]], 5) == [model.generate(text, 5) for text in "ab"]


def test_the_command_prints_the_answer_and_the_speed(talker, capsys):
    answer = "".join(load(talker).stream("hi", 6))

    assert main(["generate", str(talker), "hi", "--max-new-tokens", "6"]) == 0

    printed = capsys.readouterr()
    assert printed.out == answer + "\n"
    assert "prompt: 10 tokens" in printed.err
