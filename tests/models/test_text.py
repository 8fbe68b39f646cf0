"""Chat templates and decoding, where transformers is not needed to know the answer."""

import signal
import threading

import pytest

from atb_py.models import CheckpointError, load
from support.checkpoints import edit_json
from support.ranks import finish, script, start


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages.__class__.__mro__ }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ messages.clear() }}",
        "{{ dict.clear(messages[0]) }}",
        "{{ messages[0].log.write('text') }}",
        "{% include 'config.json' %}",
        "{{ 1 // 0 }}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% if %}",
    ],
)
def test_a_template_reaches_nothing_but_a_copy_of_the_messages(talker, template):
    (talker / "chat_template.jinja").write_text(template)
    with (talker / "log").open("w") as log:
        messages = [{"role": "user", "content": "hi", "log": log}]

        with pytest.raises(CheckpointError, match="the chat template fails"):
            load(talker).encode(messages)

        assert (messages, log.tell()) == ([{"role": "user", "content": "hi", "log": log}], 0)


ENDLESS = "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ 'a' * 2 ** 30 }}", "more than 512 MiB"),
        ("{{ 'a' | center(2 ** 30) | length }}", "more than 512 MiB"),
        ("{% for i in range(2000) %}{{ 'a' * 1000 }}{% endfor %}", "writes 2000004 characters"),
        pytest.param("{{ (messages | length + 7) ** (9 ** 9) > 0 }}", "more than 5 s", marks=pytest.mark.slow),
    ],
)
def test_a_greedy_template_is_stopped_and_the_next_prompt_works(talker, template, message):
    (talker / "chat_template.jinja").write_text(f"{{% if messages[1] %}}{template}{{% endif %}}fine")
    model = load(talker)

    with pytest.raises(CheckpointError, match=message):
        model.encode([{"role": "user", "content": "hi"}] * 2)
    assert model.decode(model.encode("hi")) == "fine"


def test_an_interrupted_template_does_not_answer_the_next_prompt(talker):
    (talker / "chat_template.jinja").write_text(
        f"{{% if messages[1] %}}{ENDLESS}{{% endif %}}{{{{ messages[0].role }}}}"
    )
    model = load(talker)
    model.encode("hi")

    interrupt = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        model.encode([{"role": "system", "content": "hi"}] * 2)
    assert model.decode(model.encode("hi")) == "user"


def test_threads_and_forked_children_get_their_own_prompts(talker):
    code = f"""
        from concurrent.futures import ThreadPoolExecutor
        model = atb_py.models.load({str(talker)!r})
        def is_framed(text):
            return model.decode(model.encode(text)) == f"<user:{{text}}/>"
        assert is_framed("first")
        child = os.fork()
        with ThreadPoolExecutor(3) as pool:
            say(all(pool.map(is_framed, [f"{{child}} {{index}}" for index in range(200)])))
        if child:
            os.waitpid(child, 0)
            say(is_framed("last"))
        """
    quiet = {"TOKENIZERS_PARALLELISM": "false", "PYTHONWARNINGS": "ignore::DeprecationWarning"}

    assert finish(start(script(code), **quiet)) == "True\n" * 3


def test_a_template_cannot_supply_special_methods(talker):
    (talker / "chat_template.jinja").write_text("{{ namespace(__html__=lipsum) is escaped | lower }}")
    model = load(talker)

    assert model.decode(model.encode("hi")) == "false"


def test_a_template_may_refuse_messages(talker):
    (talker / "chat_template.jinja").write_text("{{ raise_exception('no ' + messages[0].role) }}")

    with pytest.raises(ValueError, match="refuses these messages: no user"):
        load(talker).encode("hi")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tokenizer_class": "BertTokenizer"}, "tokenizer_class is 'BertTokenizer'"),
        ({"fast_tokenizer_files": ["tokenizer.4.0.json"]}, "fast_tokenizer_files is"),
        ({"split_special_tokens": "false"}, "split_special_tokens is 'false'"),
        ({"eos_token": 2}, "eos_token is 2"),
        ({"added_tokens_decoder": {"50": {"content": "x", "lstrip": "no"}}}, "lstrip is 'no'"),
        ({"chat_template": 1}, "chat_template is 1"),
        ({"chat_template": [{"name": "rag", "template": ""}]}, r"none of the chat templates \(rag\) is the default"),
        ({"sanitize_control_tokens": True, "eos_token": "<end>"}, "sanitize_control_tokens is True.* <end>"),
        ({"tokenizer_class": "CodeLlamaTokenizer", "fill_token": "<end>"}, "fill_token <end>"),
    ],
)
def test_a_setting_that_cannot_be_applied_stops_only_text(talker, model, settings, message):
    edit_json(talker / "tokenizer_config.json", **settings)
    configured = load(talker, "float16")

    assert configured.generate_ids([5], 3) == model.generate_ids([5], 3)
    with pytest.raises(CheckpointError, match=message):
        configured.encode("the <end>")


@pytest.mark.parametrize("cleans_up", [False, True])
def test_streamed_text_is_the_whole_answer(folder, cleans_up):
    tokenizers = pytest.importorskip("tokenizers")
    words = ["<0x0A>", "<0xC3>", "<0xA9>", " ", " '", "s", " n", "'t", ".", " word", " ,"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(words)}, " "))
    tokenizer.decoder = tokenizers.decoders.Sequence([tokenizers.decoders.ByteFallback(), tokenizers.decoders.Fuse()])
    tokenizer.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", clean_up_tokenization_spaces=cleans_up, pad_token="<pad>")
    edit_json(folder / "generation_config.json", suppress_tokens=list(range(len(words) + 2, 50)))
    model = load(folder)

    for seed in range(5):
        options = {"max_new_tokens": 101, "temperature": 50, "seed": seed}
        assert "".join(model.stream(" word", **options)) == model.generate(" word", **options)
