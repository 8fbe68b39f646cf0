import json
import shutil

import numpy as np
import pytest

import atb_py


@pytest.fixture(scope="session")
def plain_checkpoint(tmp_path_factory):
    """A checkpoint written without transformers, which is slow to import."""
    save_file = pytest.importorskip("safetensors.numpy").save_file
    folder, rng = tmp_path_factory.mktemp("plain"), np.random.default_rng(0)
    shapes = {"model.embed_tokens": (50, 32), "lm_head": (50, 32), "model.norm": (32,)}
    layer = {"input_layernorm": (32,), "post_attention_layernorm": (32,), "mlp.down_proj": (32, 40)}
    layer |= {f"self_attn.{name}_proj": (32, 32) for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": (40, 32) for name in ("gate", "up")}
    shapes |= {f"model.layers.0.{name}": shape for name, shape in layer.items()}
    weights = {
        f"{name}.weight": rng.normal(len(shape) == 1, 0.25, shape).astype("f4") for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "llama", "vocab_size": 50, "hidden_size": 32, "intermediate_size": 40}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 700, "eos_token_id": [3, 4]}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def folder(plain_checkpoint, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(plain_checkpoint, tmp_path / "my model")


@pytest.fixture
def talker(folder):
    """The same, with a tokenizer of single bytes and a chat template."""
    tokenizers = pytest.importorskip("tokenizers")
    vocabulary = {
        f"<0x{byte:02X}>": id for id, byte in enumerate([*b"abcdefghijklmnopqrstuvwxyz <>/:0123456789", 0xC3])
    }
    vocabulary |= {f"<0x{0xA4 + index:02X}>": len(vocabulary) + index for index in range(8)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.decoder = tokenizers.decoders.ByteFallback()
    tokenizer.save(str(folder / "tokenizer.json"))
    template = "<{% for m in messages %}{{ m.role }}:{{ m.content }}/{% endfor %}>"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return folder


@pytest.fixture(scope="session")
def model(plain_checkpoint):
    return atb_py.models.load(plain_checkpoint, "float16")
