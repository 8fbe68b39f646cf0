// The library's element-wise and row calls against the scalar reference.
#include <algorithm>
#include <numeric>

#include "reference.h"
#include "tiling/tiling_api.h"

namespace {

constexpr uint32_t ROWS = 5, COLUMNS = 37, PITCH = 48, LENGTH = 700;

/// The library's results are accurate, not exact.
void CheckNear(const std::string &what, Real actual, Real expected, Type type)
{
    const Real tolerance =
        type.IsFloat() ? std::ldexp(std::abs(expected) + 0.1L, type.fraction == 23 ? -17 : -type.fraction) : 0;
    if (!(actual == type.Round(expected) || std::abs(actual - expected) <= tolerance ||
          (std::isnan(actual) && std::isnan(expected)))) {
        check::Fail(__FILE__, __LINE__,
                    what + " gives " + std::to_string(actual) + ", expected " + std::to_string(expected));
    }
}

template <class T> void CheckAt(const char *what, const LocalTensor<T> &tensor, uint32_t index, Real expected)
{
    CheckNear(what, Type::Of<T>().Decode(atb_py::ascendc::ScalarBits(tensor.GetValue(index))), expected, Type::Of<T>());
}

template <class T>
void CheckFunction(const char *name, Real (*formula)(Real, Real),
                   void (*call)(LocalTensor<T>, LocalTensor<T>, LocalTensor<T>))
{
    InKernel([&] {
        const Type type = Type::Of<T>();
        const Model m({type, type, type}, 1, true);
        call(m.Tensor<T>(0), m.Tensor<T>(1), m.Tensor<T>(2));
        for (uint32_t i = 0; i <= LENGTH; i += i < 140 || i > LENGTH - 20 ? 1 : 7) {
            CheckAt(name, m.Tensor<T>(0), i, i < LENGTH ? formula(m.Get(1, i), m.Get(2, i)) : m.Get(0, i));
        }
    });
}

Real Logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real TanhGelu(Real x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715L * x * x * x))); }

#define CHECK_CALL(Name, formula, ...)                                                                                 \
    CheckFunction<T>(                                                                                                  \
        #Name, [](Real a, [[maybe_unused]] Real b) -> Real { return formula; },                                        \
        [](LocalTensor<T> dst, LocalTensor<T> x, [[maybe_unused]] LocalTensor<T> y) { Name(dst, __VA_ARGS__); })
#define CHECK_UNARY(Name, formula) CHECK_CALL(Name, formula, x, LENGTH)

template <class T> void CheckFunctions()
{
    CHECK_UNARY(Sin, std::sin(a));
    CHECK_UNARY(Cos, std::cos(a));
    CHECK_UNARY(Tan, std::tan(a));
    CHECK_UNARY(Asin, std::asin(a));
    CHECK_UNARY(Acos, std::acos(a));
    CHECK_UNARY(Atan, std::atan(a));
    CHECK_UNARY(Sinh, std::sinh(a));
    CHECK_UNARY(Cosh, std::cosh(a));
    CHECK_UNARY(Tanh, std::tanh(a));
    CHECK_UNARY(Asinh, std::asinh(a));
    CHECK_UNARY(Acosh, std::acosh(a));
    CHECK_UNARY(Log, std::log(a));
    CHECK_UNARY(Log2, std::log2(a));
    CHECK_UNARY(Log10, std::log10(a));
    CHECK_UNARY(Erf, std::erf(a));
    CHECK_UNARY(Erfc, std::erfc(a));
    CHECK_UNARY(Floor, std::floor(a));
    CHECK_UNARY(Ceil, std::ceil(a));
    CHECK_UNARY(Round, std::nearbyint(a));
    CHECK_UNARY(Trunc, std::trunc(a));
    CHECK_UNARY(Frac, a - std::trunc(a));
    CHECK_UNARY(Sign, (a > 0) - (a < 0));
    CHECK_UNARY(Silu, a * Logistic(a));
    CHECK_UNARY(Gelu, TanhGelu(a));
    CHECK_UNARY(FasterGelu, a * Logistic(1.702L * a));
    CHECK_CALL(Sigmoid, Logistic(a), x, Ub<uint8_t>(16384, 256), LENGTH);
    CHECK_CALL(Swish, a * Logistic(2 * a), x, LENGTH, T(2));
    CHECK_CALL(ClampMax, std::min(a, 2.0L), x, T(2), LENGTH);
    CHECK_CALL(ClampMin, std::max(a, 2.0L), x, Ub<uint8_t>(16384, 256), T(2), LENGTH);
    CHECK_CALL(Power, std::pow(a, b), x, y, LENGTH);
    CHECK_CALL(Power, a * a * a, x, T(3), LENGTH);
    CHECK_CALL(Power, std::exp2(a), T(2), x, LENGTH);
    CHECK_CALL(Fmod, std::fmod(a, b), x, y, LENGTH);
    CHECK_CALL(GeGLU, a * TanhGelu(b), x, y, LENGTH);
    CHECK_CALL(SwiGLU, a * b * Logistic(b / 2), x, y, 0.5f, LENGTH);
    CHECK_CALL((Exp<T, 15>), std::exp(a), x, LENGTH);
    CHECK_CALL((Exp<T, 0, true>), std::exp(a), x, LENGTH);
    CHECK_CALL((Exp<T, 15>), std::exp(a), x, Ub<uint8_t>(16384, 256), LENGTH);
}

using Row = std::vector<Real>;

Row RowOf(const Model &m, int tensor, uint32_t row)
{
    Row values;
    for (uint32_t i = 0; i < COLUMNS; ++i) {
        values.push_back(m.Get(tensor, row * PITCH + i));
    }
    return values;
}

Real SumOf(const Row &row, const std::function<Real(Real)> &term = [](Real x) { return x; })
{
    return std::accumulate(row.begin(), row.end(), 0.0L, [&](Real sum, Real x) { return sum + term(x); });
}

Real MaxOf(const Row &row) { return *std::max_element(row.begin(), row.end()); }

/// Calls `body(dst, src, other, small)`, then `verify(model, row, values)` for each row of `src`.
template <class T, class Body, class Verify> void CheckRows(const Body &body, const Verify &verify)
{
    InKernel([&] {
        const Type type = Type::Of<T>();
        const Model m({type, type, type, type}, 4, true);
        body(m.Tensor<T>(0), m.Tensor<T>(1), m.Tensor<T>(2), m.Tensor<T>(3));
        for (uint32_t row = 0; row < ROWS; ++row) {
            verify(m, row, RowOf(m, 1, row));
        }
    });
}

template <class T> void CheckSoftmax()
{
    using Tensor = LocalTensor<T>;
    constexpr uint32_t block = 32 / sizeof(T);
    SoftMaxTiling tiling;
    SoftMaxTilingFunc(ge::Shape({ROWS, PITCH}), sizeof(T), 0, tiling);
    const SoftMaxShapeInfo shape{ROWS, PITCH, ROWS, COLUMNS};
    CheckRows<T>([&](Tensor y, Tensor x, Tensor, Tensor small) { SoftMax(y, small, small[256], x, tiling, shape); },
                 [](const Model &m, uint32_t row, const Row &x) {
                     const Real total = SumOf(x, [&](Real value) { return std::exp(value - MaxOf(x)); });
                     for (uint32_t i = 0; i < COLUMNS; ++i) {
                         CheckAt("SoftMax", m.Tensor<T>(0), row * PITCH + i, std::exp(x[i] - MaxOf(x)) / total);
                     }
                     CheckAt("its sum", m.Tensor<T>(3), row * block + 3, total);
                     CheckAt("its maximum", m.Tensor<T>(3), 256 + row * block + block - 1, MaxOf(x));
                 });
    const auto inTwoTiles = [&](Tensor y, Tensor x, Tensor earlier, Tensor small) {
        const auto sum = Ub<float>(16384, 64), max = Ub<float>(16640, 64);
        SoftmaxFlashV2(y, sum, max, earlier, small, sum, max, tiling, shape);
        SoftmaxFlashV2<T, true>(y, sum, max, x, small, sum, max, Ub<uint8_t>(20480, 256), tiling, shape);
    };
    CheckRows<T>(inTwoTiles, [](const Model &m, uint32_t row, const Row &x) {
        const Row earlier = RowOf(m, 2, row);
        const Real highest = std::max(MaxOf(x), MaxOf(earlier));
        const auto weight = [&](Real value) { return std::exp(value - highest); };
        CheckAt("SoftmaxFlashV2", m.Tensor<T>(0), row * PITCH + COLUMNS - 1, weight(x.back()));
        CheckAt("its sum", Ub<float>(16384, 64), row * 8, SumOf(x, weight) + SumOf(earlier, weight));
        CheckAt("its expMax", m.Tensor<T>(3), row * block, weight(MaxOf(earlier)));
    });
}

template <class T> void CheckNorms()
{
    using Tensor = LocalTensor<T>;
    RmsNormTiling rms;
    LayerNormTiling layer;
    CHECK(GetRmsNormTilingInfo(ge::Shape({1, ROWS, PITCH}), ge::Shape({1, ROWS, COLUMNS}), 0, sizeof(T), rms));
    GetLayerNormNDTilingInfo(ge::Shape({ROWS, 1, PITCH, COLUMNS}), 0, sizeof(T), false, layer);
    CheckRows<T>([&](Tensor y, Tensor x, Tensor gamma, Tensor) { RmsNorm(y, x, gamma, T(0.5), rms); },
                 [](const Model &m, uint32_t row, const Row &x) {
                     const Real scale =
                         1 / std::sqrt(SumOf(x, [](Real value) { return value * value; }) / COLUMNS + 0.5L);
                     for (uint32_t i = 0; i < COLUMNS; ++i) {
                         CheckAt("RmsNorm", m.Tensor<T>(0), row * PITCH + i, x[i] * scale * m.Get(2, i));
                     }
                 });
    CheckRows<T>([&](Tensor y, Tensor x, Tensor gamma,
                     Tensor small) { LayerNorm(y, small, small[16], x, gamma, gamma[PITCH], T(0.5), layer); },
                 [](const Model &m, uint32_t row, const Row &x) {
                     const Real mean = SumOf(x) / COLUMNS;
                     const Real variance =
                         SumOf(x, [&](Real value) { return (value - mean) * (value - mean); }) / COLUMNS;
                     for (uint32_t i = 0; i < COLUMNS; ++i) {
                         CheckAt("LayerNorm", m.Tensor<T>(0), row * PITCH + i,
                                 (x[i] - mean) / std::sqrt(variance + 0.5L) * m.Get(2, i) + m.Get(2, PITCH + i));
                     }
                     CheckAt("its mean", m.Tensor<T>(3), row, mean);
                     CheckAt("its variance", m.Tensor<T>(3), 16 + row, variance);
                 });
}

constexpr CumSumConfig DOWN_COLUMNS{false, false, true};

template <class T> void CheckSumsAndScans()
{
    using Tensor = LocalTensor<T>;
    const auto body = [](Tensor y, Tensor x, Tensor down, Tensor small) {
        const uint32_t shape[] = {ROWS, PITCH};
        Sum(small, x, {ROWS, PITCH, COLUMNS});
        Mean(small[16], x, {ROWS, PITCH, COLUMNS});
        ReduceMax<T, Pattern::Reduce::AR>(small[32], x, shape, true);
        ReduceMin<T, Pattern::Reduce::RA, true>(small[48], x, Ub<uint8_t>(16384, 32), shape, true);
        CumSum(y, small[128], x, {ROWS, PITCH});
        CumSum<T, DOWN_COLUMNS>(down, small[128], x, {ROWS, PITCH});
    };
    CheckRows<T>(body, [](const Model &m, uint32_t row, const Row &x) {
        Row whole, column;
        for (uint32_t i = 0; i < PITCH; ++i) {
            whole.push_back(m.Get(1, row * PITCH + i));
            i < ROWS ? column.push_back(-m.Get(1, i * PITCH + row)) : void();
        }
        CheckAt("Sum", m.Tensor<T>(3), row, SumOf(x));
        CheckAt("Mean", m.Tensor<T>(3), 16 + row, SumOf(x) / COLUMNS);
        CheckAt("ReduceMax", m.Tensor<T>(3), 32 + row, MaxOf(whole));
        CheckAt("ReduceMin", m.Tensor<T>(3), 48 + row, -MaxOf(column));
        CheckAt("CumSum", m.Tensor<T>(0), row * PITCH + COLUMNS - 1, SumOf(x));
        CheckAt("CumSum down", m.Tensor<T>(2), row * PITCH + row, -SumOf({column.begin(), column.begin() + row + 1}));
        CheckAt("its last row", m.Tensor<T>(3), 128 + row, -SumOf(column));
    });
}

template <class T> void CheckTopK(bool isLargest)
{
    using Tensor = LocalTensor<T>;
    const auto body = [&](Tensor y, Tensor x, Tensor, Tensor) {
        TopK(y, Ub<int32_t>(16384, 64), x, {}, {}, 3, TopkTiling(), {ROWS, PITCH, COLUMNS}, isLargest);
    };
    CheckRows<T>(body, [&](const Model &m, uint32_t row, const Row &x) {
        std::vector<int32_t> order(COLUMNS);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](int a, int b) { return isLargest ? x[a] > x[b] : x[a] < x[b]; });
        for (uint32_t i = 0; i < 3; ++i) {
            CheckAt("TopK", m.Tensor<T>(0), row * 32 / sizeof(T) + i, x[order[i]]);
            CheckAt("its index", Ub<int32_t>(16384, 64), row * 8 + i, order[i]);
        }
    });
}

} // namespace

TEST(LibraryFunctionsMatchTheReference)
{
    CheckFunctions<half>();
    CheckFunctions<float>();
    {
        using T = int16_t;
        CHECK_CALL(Xor, int(a) ^ int(b), x, y, LENGTH);
    }
    InKernel([] {
        const auto x = Ub<int32_t>(0, 8);
        Arange(x, -2, 1, 8);
        Power(x, x, x);
        CHECK(x.GetValue(0) == 0 && x.GetValue(1) == -1 && x.GetValue(2) == 1 && x.GetValue(7) == 3125);
    });
    static_assert(Ceil(7, 2u) == 4 && AlignUp(33, 32) == 64);
}

TEST(RowCallsMatchTheReference)
{
    CheckSoftmax<half>();
    CheckSoftmax<float>();
    CheckNorms<half>();
    CheckNorms<float>();
    CheckSumsAndScans<half>();
    CheckSumsAndScans<float>();
    CheckTopK<half>(true);
    CheckTopK<float>(false);
}

TEST(BroadcastPadAndSelectMoveElements)
{
    InKernel([] {
        const Type type = Type::Of<float>();
        Model m({type, type, type, Type::Of<uint8_t>()}, 5);
        const uint32_t full[] = {3, 24}, row[] = {1, 24}, column[] = {3, 1};
        for (uint32_t i = 0; i < 72; ++i) {
            m.Set(3, i / 24 * 32 + i % 24, i % 5 == 0);
            m.ExpectBits(0, i, m.Bits(1, i % 24));
            m.ExpectBits(0, 128 + i, m.Bits(1, i / 24));
            m.ExpectBits(0, 256 + i, i % 24 < 1 || i % 24 > 21 ? type.Encode(7) : m.Bits(1, i / 24 * 21 + i % 24 - 1));
            m.ExpectBits(0, 384 + i, i % 24 > 21 ? type.Encode(7) : m.Bits(1, i));
            m.ExpectBits(2, i, i % 5 == 0 ? type.Encode(-1) : m.Bits(1, i));
            m.ExpectBits(2, 128 + i, i % 5 != 0 ? type.Encode(-1) : m.Bits(1, i));
        }
        const auto dst = m.Tensor<float>(0), src = m.Tensor<float>(1);
        const auto tmp = Ub<uint8_t>(16384, 32);
        Broadcast<float, 2, 0>(dst, src, full, row);
        BroadCast<float, 2, 1>(dst[128], src, full, column, tmp);
        Pad(dst[256], src, {1, 2, 7}, PadTiling{3, 21, 21});
        Pad(dst[384], src, {0, 2, 7}, tmp, PadTiling{3, 24, 22});
        Select(m.Tensor<float>(2), src, -1.0f, m.Tensor<bool>(3), tmp, {3, 24, 32});
        SelectWithBytesMask(m.Tensor<float>(2)[128], -1.0f, src, m.Tensor<uint8_t>(3), tmp, {3, 24, 32});
        m.Verify("Broadcast, Pad and Select");
    });
}

TEST(QuantisationMatchesTheReference)
{
    InKernel([] {
        const Type int8 = Type::Of<int8_t>(), single = Type::Of<float>();
        Model m({int8, single, Type::Of<int32_t>(), Type::Of<half>()}, 6, true);
        for (uint32_t i = 0; i < 96; ++i) {
            m.Set(2, i, Real(i * 13) - 500);
            m.Expect(0, i, int8.Round(single.Round(m.Get(1, i) * 8 + 0.5L)));
            m.Expect(0, 128 + i, int8.Round(single.Round(single.Round(m.Get(1, i) * m.Get(1, 128 + i % 32)) + 3)));
            i % 24 < 20 ? m.Expect(3, i / 24 * 32 + i % 24, single.Round(m.Get(2, i) * m.Get(1, i % 24))) : void();
            m.Expect(3, 512 + i, m.Get(2, i) / 4);
        }
        const auto x = m.Tensor<float>(1);
        AscendQuant(m.Tensor<int8_t>(0), x, 8.0f, 0.5f, 96);
        AscendQuant(m.Tensor<int8_t>(0)[128], x, Ub<uint8_t>(16384, 32), x[128], 3.0f, 32, 96);
        AscendDequant(m.Tensor<half>(3), m.Tensor<int32_t>(2), x, {4, 24, 20});
        AscendDequant(m.Tensor<half>(3)[512], m.Tensor<int32_t>(2), 0.25f, {1, 96, 96});
        m.Verify("AscendQuant and AscendDequant");
    });
}
