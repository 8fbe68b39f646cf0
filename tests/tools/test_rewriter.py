"""The rewriter as text in, text out. test_cc.py compiles what it writes."""

import random
import re
from pathlib import Path

import pytest

from atb_py._asc import sources
from atb_py._asc.command import rewritten
from atb_py._asc.tokens import decode, encode, lex


def rewrite(text, **headers):
    return sources.rewrite({"main.asc": text, **headers})["main.asc"]


def words(text):
    lexed = lex(text)
    return [[token.text for token in run] for run in (lexed.code, *lexed.directives)]


KERNELS = [
    "k",
    "::k",
    "a::b::k",
    "k<float>",
    "k<std::pair<int, A<B<half>>>>",
    "k<(N > 2), 1 << 3, N >= 1, N <= 1, N >> 1>",
    "k<decltype(p->x)>",
    "A<int>::template k<T>",
    "(*pointer)",
    "table[i < 2][0]",
    "object->kernels.first",
    "PICK(half, 2)",
    "k\n    <int>",
    "ядро",
]
CONFIGURATIONS = [
    "8, nullptr, stream",
    "1",
    "n >> 1, 0, s",
    "n > 4 ? 4 : n, 0, s",
    "n < 4 ? n : 4, 0, p->stream",
    "static_cast<uint32_t>(n), 0, streams[i]",
    "f<A<B<int>>>(1), 0, s",
    "1, 0, Stream<A<B>>",
    "1, /* >>> */ 0, // >>>(\n s",
    '[] { return g(">>>("); }(), 0, s',
    "1'000, sizeof('>'), s",
]
BEFORE = ["", "if (a < b) ", "else ", "return ", "case 1: ", "do ", "x = y; ", "for (;;) ", "[&] { ", "M(a, "]


@pytest.mark.parametrize("kernel", KERNELS)
def test_finds_the_kernel_and_the_configuration(kernel):
    for before in BEFORE:
        for configuration in CONFIGURATIONS:
            written = rewrite(f"{before}{kernel}<<<{configuration}>>>(x, y >> 1);")
            assert written == f"{before} ATB_PY_LAUNCH({kernel})({configuration})(x, y >> 1);"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define L(k) k<<<1, 0, s>>>", "#define L(k) ATB_PY_LAUNCH(k)(1, 0, s)"),
        ("#define L(k) (k)<<<1>>>(x)", "#define L(k) ATB_PY_LAUNCH((k))(1)(x)"),
        ("#define L ::k<<<1>>>(x)", "#define L ATB_PY_LAUNCH(::k)(1)(x)"),
        ("#define L(T) k_##T \\\n <<<1, \\\n 0>>>(x)", "#define L(T) ATB_PY_LAUNCH(k_##T)(1, 0)(x)"),
        ("k << <1, 0, s >> > (x);", "ATB_PY_LAUNCH(k)(1, 0, s)(x);"),
        ("a<<<1>>>(x), b<<<2>>>(y);", "ATB_PY_LAUNCH(a)(1)(x), ATB_PY_LAUNCH(b)(2)(y);"),
        ("#if 0\ndon't\n#endif\nk<<<1>>>();", "#if 0\ndon't\n#endif\nATB_PY_LAUNCH(k)(1)();"),
    ],
)
def test_launches_in_odd_places(text, expected):
    assert words(rewrite(text)) == words(expected)


NOT_LAUNCHES = [
    "// k<<<1>>>(x)\n",
    "// continued \\\n k<<<1>>>(x)\n",
    "/* k<<<1>>>(x) */",
    'puts("k<<<1>>>(\\" k<<<1>>>(x)");',
    'puts(R"x(")" k<<<1>>>(x)\n)x");',
    'c = \'"\'; puts("<<<");',
    "friend S &operator<<<T>(S &, A<B<C<T>>>);",
    "friend S &operator<< <>(S &, T);",
    "\n<<<<<<< HEAD\n",
    "\n#error k<<<1>>>(x)\n",
]


@pytest.mark.parametrize("text", NOT_LAUNCHES)
def test_leaves_the_rest_alone(text):
    assert rewrite(text) == text


@pytest.mark.parametrize(
    ("text", "problem"), [("k<<<1, 0, s>>(x);", "has no >>>"), ("; <<<1>>>(x);", "needs a kernel")]
)
def test_a_broken_launch_becomes_the_compilers_error(text, problem):
    assert re.search(rf"GCC error .*{problem}", rewrite(text))


CUBE_CLASS = "namespace n { template <class T> class Cube { __aicore__ void Run() { Mmad(c, a, b, p); } }; }\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("__global__ __aicore__ void k() {}", []),
        ("__global__ __vector__ void k() {}", ["KernelType::VECTOR"]),
        ('extern "C" __cube__ __global__ void k(P p = {}) {}', ["KernelType::CUBE"]),
        ("__global__ __cube__ void k(); void f() {}", []),
        ("template <int N> __global__ __mix__(1, N) void k() {}", ["MixType(1,N)"]),
        ("#define KERNEL __global__ MIXED\n#define MIXED __mix__(1, 1)\nKERNEL void k() {}", ["MixType(1,1)"]),
        ("#define DEFINE(k) __global__ __cube__ void k() {}\nDEFINE(a)\nvoid f() {}", ["KernelType::CUBE"]),
        ("__global__ __cube__ void k() { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); }", []),
        (CUBE_CLASS + "__global__ void k() { n::Cube<half>().Run(); } __global__ void v() {}", ["MixType(1,0)"]),
        (CUBE_CLASS + "__global__ void k() { n::Cube<half> c; TQue<VECIN, 1> q; }", ["MixType(1,2)"]),
        ("class C; void C::Run() { Mmad(); } using D = C; __global__ void k() { D().Run(); }", ["MixType(1,0)"]),
        ("__global__ void k() { if ASCEND_IS_AIC { return; } op.LoadData(); }", []),
        ("__global__ void k() { REGIST_MATMUL_OBJ(p); }", ["MixType(1,2)"]),
        ("#define ASCENDC_CUBE_ONLY\n__global__ void k() { REGIST_MATMUL_OBJ(p); }", ["MixType(1,0)"]),
    ],
)
def test_kernel_types(text, expected):
    assert re.findall(r"\{ ATB_PY_KERNEL_TYPE\((.*?)\);", rewrite(text)) == expected


def test_a_header_tells_the_type():
    assert "MixType(1,0)" in rewrite("__global__ void k() { n::Cube<half> c; }", header=CUBE_CLASS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, newline):
    text = "// 加法\n#define L k<<<1, \\\n 0>>>\n".replace("\n", newline)
    written = encode(rewrite(decode(text.encode(encoding))))
    assert written.endswith(b"\n#define L  ATB_PY_LAUNCH(k)(1, \\\n 0)\n")
    assert written.startswith("// 加法".encode("gbk" if encoding == "gbk" else "utf-8"))


def test_copies_never_land_on_an_original(tmp_path):
    header, text = tmp_path / "k.h", "void f() { k<<<1>>>(); }"
    header.write_text(text)
    (tmp_path / "a.asc").write_text(f'#include "{header}"\n{text}')
    past_the_root = "../" * 40 + str(tmp_path / "a.asc")

    with rewritten(["c++", past_the_root], str(tmp_path)) as command:
        copy = Path(command[3]).read_text()
        assert "ATB_PY_LAUNCH" in Path(re.search('#include "(.*)"', copy)[1]).read_text()

    assert "ATB_PY_LAUNCH" in copy
    assert [(tmp_path / "a.asc").read_text().endswith(text), header.read_text()] == [True, text]


def test_fuzz_programs_of_known_parts():
    chance = random.Random(0)
    for _ in range(300):
        text = expected = ""
        for _ in range(6):
            noise, kernel, configuration = map(chance.choice, (NOT_LAUNCHES, KERNELS, CONFIGURATIONS))
            gap = chance.choice(["", " ", "\n", "/* > */", "\\\n"])
            text += f"{noise};{kernel}{gap}<<<{configuration}>>>{gap}(x);"
            expected += f"{noise}; ATB_PY_LAUNCH({kernel}{gap})({configuration}){gap}(x);"
        assert rewrite(text) == expected


def test_fuzz_any_text_keeps_its_lines_and_names():
    pieces = [*"<>(){}[];,'\"#\\\n\n .", "<<<", ">>>", "<<<", ">>>(", "::", " k ", " k ", "//", "/*", "*/", 'R"(', "\0"]
    pieces += ["\n#define M", " M ", " __global__ ", " __mix__", " __cube__ ", " namespace ", " class ", " template "]
    chance = random.Random(1)
    for _ in range(4000):
        text = "".join(chance.choices(pieces, k=chance.randrange(30)))
        before, after = text.split("\n"), rewrite(text).split("\n")
        assert len(before) == len(after), text
        for old, new in zip(before, after, strict=True):
            rest = iter(new)
            assert all(character in rest for character in re.sub("[<>]", "", old)), text


@pytest.mark.parametrize(("marking", "kept"), [("__aicore__", "VEC"), ("__vector__", "VEC"), ("__cube__", "CUBE")])
def test_kernels_of_one_kind_see_only_their_own_macro(marking, kept):
    text = f"#ifdef __DAV_C220_CUBE__\n#elif __DAV_C220_VEC__\n#endif\n__global__ {marking} void k() {{}}"
    assert re.findall(r"__DAV_C220_(\w+)__", rewrite(text)) == [kept]
