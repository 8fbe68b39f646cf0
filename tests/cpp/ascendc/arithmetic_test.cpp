// The element-wise calls and Cast, in every form and type, against the scalar reference.
#include "reference.h"

namespace {

/// `b` is the second source or the scalar, `d` the destination's old value, and `type` the destination's.
using Formula = Real (*)(Real a, Real b, Real d, Type type);

enum class Second { TENSOR, SCALAR };
using Invoke = void (*)(const Model &, const Form &, uint64_t scalar);

template <class T> T FromBits(uint64_t raw) { return atb_py::ascendc::LoadElement<T>(&raw); }

void CheckCall(const char *name, Type to, Type from, Second second, Invoke invoke, Formula formula, int ulps = 0)
{
    ForEachForm(std::max(to.bits, from.bits), [&](const Form &form, uint64_t seed) {
        Model model({to, from, from}, seed);
        const Real scalar = from.IsFloat() ? from.Round(seed % 2 != 0 ? -0.3L : 2.5L) : seed + 2;
        form.ForEachLane([&](uint32_t repeat, uint32_t lane) {
            const uint32_t at = form.Index(0, to, repeat, lane);
            const Real b = second == Second::SCALAR ? scalar : model.Get(2, form.Index(2, from, repeat, lane));
            model.Expect(0, at, formula(model.Get(1, form.Index(1, from, repeat, lane)), b, model.Get(0, at), to));
        });
        invoke(model, form, from.Encode(scalar));
        model.Verify(name + (" in form " + std::to_string(form.kind)), ulps);
    });
}

Real Wrapped(Real value, Type type) { return type.Decode(type.Encode(value)); }
Real Rectified(Real value) { return value <= 0 ? 0 : value; }
int64_t Whole(Real value) { return static_cast<int64_t>(value); }

} // namespace

#define CHECK_FORMS(Name, T, U, second, params, expression, ulps, ...)                                                 \
    CheckCall(                                                                                                         \
        #Name, Type::Of<T>(), Type::Of<U>(), Second::second,                                                           \
        [](const Model &m, const Form &form, [[maybe_unused]] uint64_t scalar) {                                       \
            form.Call([&](uint32_t count) { Name(m.Tensor<T>(0), __VA_ARGS__, count); },                               \
                      [&](auto mask, auto sets) {                                                                      \
                          Name(m.Tensor<T>(0), __VA_ARGS__, mask.SetIf(sets), form.repeats, form.params());            \
                      });                                                                                              \
        },                                                                                                             \
        []([[maybe_unused]] Real a, [[maybe_unused]] Real b, [[maybe_unused]] Real d,                                  \
           [[maybe_unused]] Type type) -> Real { return expression; },                                                 \
        ulps)
#define UNARY(Name, expression, ulps) CHECK_FORMS(Name, T, T, SCALAR, Unary, expression, ulps, m.Tensor<T>(1))
#define WITH_SCALAR(Name, expression)                                                                                  \
    CHECK_FORMS(Name, T, T, SCALAR, Unary, expression, 0, m.Tensor<T>(1), FromBits<T>(scalar))
#define BINARY(Name, expression, ulps)                                                                                 \
    CHECK_FORMS(Name, T, T, TENSOR, Binary, expression, ulps, m.Tensor<T>(1), m.Tensor<T>(2))

template <class T> static void CheckArithmetic()
{
    BINARY(Add, a + b, 0);
    BINARY(Sub, a - b, 0);
    BINARY(Mul, a * b, 0);
    BINARY(Max, Larger(a, b), 0);
    BINARY(Min, Smaller(a, b), 0);
    WITH_SCALAR(Adds, a + b);
    WITH_SCALAR(Muls, a * b);
    WITH_SCALAR(Maxs, Larger(a, b));
    WITH_SCALAR(Mins, Smaller(a, b));
    if constexpr (!std::is_same_v<T, int16_t>) {
        UNARY(Relu, Rectified(a), 0);
    }
    if constexpr (!std::is_same_v<T, int32_t>) {
        BINARY(AddRelu, Rectified(Wrapped(a + b, type)), 0);
        BINARY(SubRelu, Rectified(Wrapped(a - b, type)), 0);
    }
}

template <class T> static void CheckFloatFunctions()
{
    BINARY(Div, a / b, 0);
    WITH_SCALAR(LeakyRelu, a >= 0 ? a : a * b);
    UNARY(Abs, std::abs(a), 0);
    UNARY(Sqrt, std::sqrt(a), 0);
    UNARY(Exp, std::exp(a), 3);
    UNARY(Ln, std::log(a), 3);
    UNARY(Rsqrt, 1 / std::sqrt(a), 1);
    UNARY(Reciprocal, 1 / a, 0);
    BINARY(FusedMulAdd, type.Round(d * a) + b, 0);
    BINARY(MulAddRelu, Rectified(type.Round(type.Round(d * a) + b)), 0);
}

template <class T, class U> static void CheckAccumulation()
{
    CHECK_FORMS(Axpy, T, U, SCALAR, Unary, d + type.Round(a * b), 0, m.Tensor<U>(1), FromBits<U>(scalar));
    CHECK_FORMS(MulAddDst, T, U, TENSOR, Binary, d + type.Round(a * b), 0, m.Tensor<U>(1), m.Tensor<U>(2));
}

template <class T> static void CheckBitwise()
{
    WITH_SCALAR(ShiftLeft, Wrapped(std::ldexp(a, b), type));
    WITH_SCALAR(ShiftRight, std::floor(std::ldexp(a, -b)));
    if constexpr (sizeof(T) == 2) {
        BINARY(And, Whole(a) & Whole(b), 0);
        BINARY(Or, Whole(a) | Whole(b), 0);
        UNARY(Not, ~Whole(a), 0);
    }
}

template <class T> static void CheckDuplicate()
{
    const auto invoke = [](const Model &m, const Form &form, uint64_t scalar) {
        form.Call([&](uint32_t count) { Duplicate(m.Tensor<T>(0), FromBits<T>(scalar), count); },
                  [&](auto mask, auto sets) {
                      Duplicate<T, sets>(m.Tensor<T>(0), FromBits<T>(scalar), mask, form.repeats, form.block[0],
                                         form.stride[0]);
                  });
    };
    CheckCall("Duplicate", Type::Of<T>(), Type::Of<T>(), Second::SCALAR, invoke,
              [](Real, Real b, Real, Type) { return b; });
}

TEST(ArithmeticMatchesTheReference)
{
    CheckArithmetic<half>();
    CheckArithmetic<float>();
    CheckArithmetic<int16_t>();
    CheckArithmetic<int32_t>();
}

TEST(FloatFunctionsMatchTheReference)
{
    CheckFloatFunctions<half>();
    CheckFloatFunctions<float>();
    CheckAccumulation<half, half>();
    CheckAccumulation<float, float>();
    CheckAccumulation<float, half>();
}

TEST(BitwiseCallsMatchTheReference)
{
    CheckBitwise<int16_t>();
    CheckBitwise<uint16_t>();
    CheckBitwise<int32_t>();
    CheckBitwise<uint32_t>();
    CheckDuplicate<bfloat16_t>();
    CheckDuplicate<uint32_t>();
}

TEST(AndOn32BitTypesCountsHalves)
{
    InKernel([] {
        Model m({Type::Of<uint32_t>(), Type::Of<uint32_t>()}, 1);
        for (uint32_t i = 0; i < 10; ++i) {
            m.ExpectBits(0, i, m.Bits(0, i) & m.Bits(1, i));
        }
        And(m.Tensor<uint32_t>(0), m.Tensor<uint32_t>(0), m.Tensor<uint32_t>(1), 20);
        m.Verify("And");
    });
}

TEST(RepeatsAccumulateInOrder)
{
    InKernel([] {
        const Type type = Type::Of<half>();
        Model m({type, type}, 1, true);
        for (uint32_t lane = 0; lane < 100; ++lane) {
            Real sum = m.Get(0, lane);
            for (uint32_t repeat = 0; repeat < 5; ++repeat) {
                sum = type.Round(sum + m.Get(1, 128 * repeat + lane));
            }
            m.Expect(0, lane, sum);
        }
        Add(m.Tensor<half>(0), m.Tensor<half>(1), m.Tensor<half>(0), 100, 5, {1, 1, 1, 0, 8, 0});
        m.Verify("Add");
    });
}

TEST(WholeTensorOperatorsCopyAndSaturation)
{
    InKernel([] {
        const auto a = Ub<half>(0, 16), b = Ub<half>(32, 16), d = Ub<half>(64, 32);
        Duplicate(a, half(60000), 16);
        Duplicate(b, half(3), 16);
        Copy(d, b, 32, 1, {1, 0, 8, 8});
        CHECK(d.GetValue(31) == 3);
        b = a * b;
        CHECK(std::isinf(b.GetValue(15)));
        SetSaturationFlag<SaturationMode::FLOAT>(true);
        a = a + a;
        b = b - b;
        CHECK(a.GetValue(15) == 65504 && b.GetValue(0) == 0);
    });
}

static void CheckCastModes(Type to, Type from, uint32_t modes, void (*invoke)(const Model &, const Form &, RoundMode))
{
    for (int number = 0; modes >> number != 0; ++number) {
        const auto mode = static_cast<RoundMode>(number);
        const bool isFirst = (modes & ((1 << number) - 1)) == 0;
        if ((modes >> number & 1) == 0) {
            continue;
        }
        ForEachForm(std::max({to.bits, from.bits, 16u}), [&](const Form &form, uint64_t seed) {
            if (!isFirst && form.kind != Form::COUNT) {
                return;
            }
            Model model({to, from}, seed + 20 * number);
            form.ForEachLane([&](uint32_t repeat, uint32_t lane) {
                const Real value = model.Get(1, form.Index(1, from, repeat, lane));
                const bool makesWhole = to.fraction == 23 && from.fraction == 23 && std::abs(value) < 0x1p30L;
                const bool isScaled = to.fraction == 10 && from.bits == 32 && !from.IsFloat();
                model.Expect(0, form.Index(0, to, repeat, lane),
                             makesWhole ? Type::Of<int64_t>().Round(value, mode) + 0
                             : isScaled ? value * 0.25L
                                        : to.Round(value, mode));
            });
            SetDeqScale(half(0.25));
            invoke(model, form, mode);
            model.Verify("Cast from " + std::to_string(from.bits) + " bits in mode " + std::to_string(number));
        });
    }
}

template <class From, class... To> static void CheckCasts(uint32_t modes)
{
    (CheckCastModes(Type::Of<To>(), Type::Of<From>(), modes,
                    [](const Model &m, const Form &form, RoundMode mode) {
                        form.Call([&](uint32_t count) { Cast(m.Tensor<To>(0), m.Tensor<From>(1), mode, count); },
                                  [&](auto mask, auto sets) {
                                      Cast<To, From, sets>(m.Tensor<To>(0), m.Tensor<From>(1), mode, mask, form.repeats,
                                                           form.Unary());
                                  });
                    }),
     ...);
}

TEST(CastMatchesTheReference)
{
    constexpr uint32_t none = 1, five = 0b111110, odd = 64;
    CheckCasts<float, half>(five | odd | none);
    CheckCasts<float, bfloat16_t, int16_t, int32_t, int64_t, float>(five);
    CheckCasts<half, float>(none);
    CheckCasts<half, int16_t, int32_t>(five);
    CheckCasts<half, int8_t, uint8_t, int4b_t>(five | none);
    CheckCasts<bfloat16_t, float>(none);
    CheckCasts<bfloat16_t, int32_t>(five);
    CheckCasts<int8_t, half>(none);
    CheckCasts<uint8_t, half>(none);
    CheckCasts<int4b_t, half>(none);
    CheckCasts<int16_t, half>(five | none);
    CheckCasts<int16_t, float>(none);
    CheckCasts<int32_t, float>(five | none);
    CheckCasts<int32_t, int16_t, int64_t, half>(none);
    CheckCasts<int64_t, float>(five);
    CheckCasts<int64_t, int32_t>(none);
}
