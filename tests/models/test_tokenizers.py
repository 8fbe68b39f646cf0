"""Prompts and answers against transformers' AutoTokenizer."""

import dataclasses
import json

import pytest

import atb_py
from support.checkpoints import write_checkpoint

pytestmark = pytest.mark.slow

CORPUS = ["the cat , isn't it ? it 's  12 345 caf\u00e9 .\n\nthe end", "hello the 123 hello's cafe\u0301"]
TEXTS = [
    *CORPUS,
    "",
    " the<s> cat </s>the <unk><|endoftext|> it <|padding|> \u4f60",
    "it <stored> the<end> cat <think>the  <extra> <image> THE <pad> the",
]
THINK = {"content": "<think>", "lstrip": True, "rstrip": True, "normalized": False, "special": False}


def write_tokenizer(folder, kind):
    """The classes would build something else than these, so a part that is kept by mistake shows."""
    tokenizers = pytest.importorskip("tokenizers")
    models, splits, trainers = tokenizers.models, tokenizers.pre_tokenizers, tokenizers.trainers
    options = {"special_tokens": ["<unk>", "<s>"], "show_progress": False}
    if kind == "words":
        tokenizer = tokenizers.Tokenizer(models.WordLevel(unk_token="<unk>"))
        tokenizer.pre_tokenizer, trainer = splits.WhitespaceSplit(), trainers.WordLevelTrainer(**options)
    else:
        tokenizer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", ignore_merges=True))
        trainer = trainers.BpeTrainer(**options)
        tokenizer.pre_tokenizer = splits.ByteLevel(use_regex=False) if kind == "bytes" else splits.Metaspace()
        tokenizer.decoder = tokenizers.decoders.ByteLevel() if kind == "bytes" else tokenizers.decoders.Metaspace()
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_tokens([tokenizers.AddedToken("<stored>", lstrip=True)])
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("$A <s>", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(5)
    tokenizer.enable_padding(length=70, pad_token="<pad>")
    tokenizer.save(str(folder / "tokenizer.json"))


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return {
        family: write_checkpoint(tmp_path_factory.mktemp(family), family, num_hidden_layers=1, head_dim=16)
        for family in ("Llama", "Qwen2", "Qwen3")
    }


def load_both(checkpoint, folder, kind, files):
    for path in checkpoint.iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    write_tokenizer(folder, kind)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return atb_py.models.load(folder), pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder)


def assert_same_text(model, reference):
    for text in TEXTS:
        ids = reference(text).input_ids
        assert model.encode(text, chat=False) == ids
        assert model.decode(ids) == reference.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize(
    ("family", "kind", "settings"),
    [
        ("Llama", "bytes", {}),
        ("Llama", "bytes", {"tokenizer_class": "PreTrainedTokenizerFast", "add_prefix_space": True}),
        ("Llama", "bytes", {"tokenizer_class": "GPT2Tokenizer"}),
        ("Llama", "bytes", {"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True, "unk_token": None}),
        ("Llama", "bytes", {"tokenizer_class": "GPTNeoXTokenizer"}),
        ("Llama", "bytes", {"tokenizer_class": "LlamaTokenizerFast"}),
        ("Llama", "pieces", {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}),
        ("Llama", "pieces", {"tokenizer_class": "LlamaTokenizer", "legacy": True}),
        ("Llama", "pieces", {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False}),
        ("Llama", "pieces", {"tokenizer_class": "CodeLlamaTokenizer"}),
        ("Llama", "pieces", {"split_special_tokens": True, "clean_up_tokenization_spaces": True}),
        ("Llama", "words", {"clean_up_tokenization_spaces": True}),
        ("Qwen2", "bytes", {"tokenizer_class": "LlamaTokenizerFast"}),
        ("Qwen2", "words", {"tokenizer_class": "PreTrainedTokenizerFast"}),
        ("Qwen3", "bytes", {}),
        ("Qwen3", "bytes", {"tokenizer_class": "PreTrainedTokenizerFast"}),
    ],
)
def test_each_class_of_tokenizer(checkpoints, tmp_path, family, kind, settings):
    assert_same_text(*load_both(checkpoints[family], tmp_path, kind, {"tokenizer_config.json": settings}))


TOKEN_FILES = {
    "named": {"tokenizer_config.json": {"image_token": "<image>", "mask_token": "<extra>", "eos_token": "<end>"}},
    "flags": {"tokenizer_config.json": {"eos_token": {"__type": "AddedToken", **THINK}, "bos_token": "<stored>"}},
    "listed": {"tokenizer_config.json": {"additional_special_tokens": ["<extra>"], "extra_special_tokens": {}}},
    "own names": {"tokenizer_config.json": {"extra_special_tokens": {"image_token": "<image>"}}},
    "decoder": {
        "tokenizer_config.json": {"added_tokens_decoder": {"190": THINK, "180": {"content": "<end>"}}},
        "special_tokens_map.json": {"eos_token": "<extra>"},
    },
    "older files": {
        "tokenizer_config.json": {"eos_token": "<extra>"},
        "special_tokens_map.json": {"eos_token": "<end>", "sep_token": THINK, "additional_special_tokens": ["<image>"]},
        "added_tokens.json": {"<end>": 181, "<extra>": 180},
    },
}


@pytest.mark.parametrize("family", ["Llama", "Qwen2"])
@pytest.mark.parametrize("case", TOKEN_FILES)
def test_tokens_that_the_other_files_add(checkpoints, tmp_path, case, family):
    template = "{{ bos_token }} {{ eos_token }} {{ pad_token }} {{ sep_token }} {{ image_token }}"
    files = TOKEN_FILES[case] | {"chat_template.jinja": template}
    model, reference = load_both(checkpoints[family], tmp_path, "bytes", files)

    assert_same_text(model, reference)
    assert model.encode("") == reference.apply_chat_template([{"role": "user", "content": ""}], return_dict=False)


@dataclasses.dataclass
class Call:
    name: str


MESSAGES = [
    {"role": "user", "content": "the cat", "name": None},
    {"role": "assistant", "content": "it 's", "reasoning": "hello", "call": Call("caf\u00e9")},
]
TEMPLATE_FILES = {
    "no tools": {"chat_template.jinja": "{% if tools is not none or documents is not none %}the {% endif %}end"},
    "generation": {"chat_template.jinja": "{% generation %}\n {% set a = 'cat' %}the {% endgeneration %}\n{{ a }} end"},
    "fields": {
        "chat_template.jinja": "{% for m in messages %}{{ m.name ~ m.thinking ~ m.reasoning_content }}{% endfor %}"
    },
    "json": {"chat_template.jinja": "{{ messages[1].call | tojson(false, 1) }}{{ dict.fromkeys('at') | join }}"},
    "namespace": {"chat_template.jinja": "{% set ns = namespace(a=1) %}{% set ns.a = dict(b=2) %}{{ ns.a.b }}"},
    "empty file": {"chat_template.jinja": "", "tokenizer_config.json": {"chat_template": "cat"}},
    "list": {"tokenizer_config.json": {"chat_template": [{"name": n, "template": n} for n in ("cat", "default")]}},
    "object": {"tokenizer_config.json": {"chat_template": {"default": "cat"}}},
    "folder": {"chat_template.jinja": "cat", "additional_chat_templates/default.jinja": "hello"},
}


@pytest.mark.parametrize("case", TEMPLATE_FILES)
def test_chat_templates(checkpoints, tmp_path, case):
    model, reference = load_both(checkpoints["Llama"], tmp_path, "bytes", TEMPLATE_FILES[case])

    expected = reference.apply_chat_template(MESSAGES, add_generation_prompt=True, return_dict=False)

    assert model.encode(MESSAGES) == expected


def test_config_json_may_name_the_class(checkpoints, tmp_path):
    config = json.loads((checkpoints["Llama"] / "config.json").read_text()) | {"tokenizer_class": "GPT2Tokenizer"}

    assert_same_text(*load_both(checkpoints["Llama"], tmp_path, "bytes", {"config.json": config}))
