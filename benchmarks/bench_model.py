"""SmolLM2-135M in bfloat16, beside transformers and llama.cpp.

The llama.cpp rows need `pip install gguf` and llama-cpp-python built from source for this machine.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import harness
import limits
import numpy as np

import atb_py

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEPTH, STEPS = 512, 32
LIMITS = "bfloat16", "memory"  # What bounds a prefill, and a decode step.
PROMPT = np.random.default_rng(0).integers(100, 40000, DEPTH).tolist()

# Starts a greedy generation: the first item costs the prefill, and each later one a decode step.
Generation = Callable[[], Iterator[int]]


@cache
def our_model() -> atb_py.models.Model:
    return atb_py.models.load(NAME)


def ours() -> Iterator[int]:
    return our_model().stream_ids(PROMPT, STEPS + 1, stop_at_eos=False)


def transformers_generation() -> Generation:
    torch = harness.import_torch()
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.bfloat16)

    def generate() -> Iterator[int]:
        ids, past = torch.tensor([PROMPT]), None
        while True:
            with torch.inference_mode():
                result = model(ids, past_key_values=past, use_cache=True, logits_to_keep=1)
            ids, past = result.logits.argmax(-1), result.past_key_values
            yield int(ids)

    return generate


def write_gguf(path: Path) -> None:
    """Write the weights for llama.cpp, which pairs neighbouring elements in its rotation, with no vocabulary."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    config = our_model().config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.layers)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.mlp_size)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_layer_norm_rms_eps(config.norm_epsilon)
    writer.add_rope_freq_base(config.rope["rope_theta"])
    writer.add_vocab_size(config.vocabulary)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.layers)
    for name, weight in load_file(hf_hub_download(NAME, "model.safetensors")).items():
        if "q_proj" in name or "k_proj" in name:
            weight = weight.reshape(-1, 2, config.head_size // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        target = names.get_name(name, try_suffixes=[".weight"])
        if weight.ndim == 1:
            writer.add_tensor(target, weight.astype(np.float32))
        else:
            writer.add_tensor(target, weight.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp_generation(flash_attention: bool) -> Generation:
    import llama_cpp

    threads = atb_py.backend_info().threads
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(path := Path(folder) / "model.gguf")
        settings = {"n_threads": threads, "n_threads_batch": threads, "flash_attn": flash_attention}
        model = llama_cpp.Llama(str(path), n_ctx=1024, use_mmap=False, verbose=False, **settings)

    def generate() -> Iterator[int]:
        model.reset()
        ids = PROMPT
        while True:
            model.eval(ids)
            logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),))
            ids = [int(logits.argmax())]
            yield ids[0]

    return generate


def weight_counts() -> tuple[int, int]:
    """In all the layers, and in the embedding."""
    config = our_model().config
    layer = config.hidden_size * (2 * (config.heads + config.kv_heads) * config.head_size + 3 * config.mlp_size)
    return config.layers * layer, config.vocabulary * config.hidden_size


def cache_bytes(tokens: int) -> int:
    config = our_model().config
    return 4 * config.layers * config.kv_heads * config.head_size * tokens


def token_rates(generation: Generation) -> tuple[float, ...]:
    times = [time.perf_counter()]
    times += [time.perf_counter() for _ in zip(range(STEPS + 1), generation(), strict=False)]
    return DEPTH / (times[1] - times[0]), STEPS / (times[-1] - times[1])


def limit_rate(limit: str) -> float:
    probe = limits.probe(limit) or limits.probe("float32")
    assert probe is not None
    start = time.perf_counter()
    return probe() / 1e9 / (time.perf_counter() - start)


def in_turns(*measures: Callable[[], tuple[float, ...]]) -> list[tuple[float, ...]]:
    """Return the medians of each one's figures, for the prefill and the decode."""
    samples: list[list[tuple[float, ...]]] = [[] for _ in measures]
    for _ in range(2 if harness.quick else 8):
        for measure, found in zip(measures, samples, strict=True):
            time.sleep(0.1)
            found.append(measure())
    return [tuple(map(statistics.median, zip(*found[1:], strict=True))) for found in samples]


def compare(peer_name: str, goals: tuple[float, float], *peers: Generation) -> list[harness.Figure]:
    """Each row is against the best of the peer's settings."""
    measures = (partial(token_rates, generation) for generation in (ours, *peers))
    best, our_rates, *peer_rates = in_turns(lambda: tuple(map(limit_rate, LIMITS)), *measures)
    names = f"SmolLM2, prefill of {DEPTH}", f"SmolLM2, decode at depth {DEPTH}"
    in_layers, in_embedding = weight_counts()
    work = 2 * in_layers, 2 * (in_layers + in_embedding) + cache_bytes(DEPTH)  # For a token, as LIMITS count it.
    figures = []
    for phase, (rate, goal) in enumerate(zip(our_rates, goals, strict=True)):
        peer = max(rates[phase] for rates in peer_rates)
        share = harness.format_share(rate * work[phase] / 1e9, best[phase], LIMITS[phase])
        verdict = f"{goal:g}x", rate >= goal * peer
        figures.append(
            harness.Figure(
                f"{rate:.0f} tokens/s", *verdict, names[phase], f"{peer:.0f} ({peer_name})", rate / peer, share
            )
        )
    return figures


@harness.benchmark("SmolLM2 beside transformers")
def beside_transformers() -> list[harness.Figure]:
    return compare("transformers", (1.5, 4), transformers_generation())


@harness.benchmark("SmolLM2 beside llama.cpp")
def beside_llama_cpp() -> list[harness.Figure]:
    if not (find_spec("llama_cpp") and find_spec("gguf")):
        return [harness.Figure("not run: install llama-cpp-python and gguf")]
    return compare("llama.cpp", (1.5, 1.15), llama_cpp_generation(False), llama_cpp_generation(True))


@harness.benchmark("SmolLM2, share of Python and Setup in a decode step")
def overhead() -> harness.Figure:
    """Count all the time in which no operation is between its first kernel and its last."""
    shares = []
    for _ in range(1 if harness.quick else 5):
        tokens = ours()
        next(tokens)
        with atb_py.Profiler() as profiler:
            start = time.perf_counter_ns()
            list(tokens)
            total = time.perf_counter_ns() - start
        runs = [list(events) for _, events in groupby(profiler.events, lambda event: event.root)]
        shares.append(1 - sum(run[-1].start_ns + run[-1].duration_ns - run[0].start_ns for run in runs) / total)
    share = statistics.median(shares)
    return harness.Figure(f"{share:.1%}", "under 5%", share < 0.05)


@harness.benchmark("SmolLM2, peak memory beyond the imports, weights and cache")
def memory() -> harness.Figure:
    program = f"""
import re, atb_py.models, huggingface_hub.file_download, jinja2.sandbox, safetensors, tokenizers
def status(key): return 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before = status("VmRSS")
atb_py.models.load("{NAME}").generate("Tell me a story. " * 200, 64, stop_at_eos=False)
print(status("VmHWM") - before)
"""
    grown = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    tokens = len(our_model().encode("Tell me a story. " * 200)) + 64
    extra = (grown - 2 * sum(weight_counts()) - cache_bytes(tokens)) / 1e6
    return harness.Figure(f"{extra:.0f} MB", "150 MB", extra <= 150)


if __name__ == "__main__":
    harness.main()
