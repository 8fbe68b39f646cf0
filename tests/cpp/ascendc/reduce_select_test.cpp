// Reductions, Compare, Select and the gathers against the scalar reference.
#include <optional>

#include "reference.h"

namespace {

using Lane = std::optional<Real>;

/// Neighbours pairwise, rounding at each level.
Lane Tree(std::vector<Lane> lanes, ReduceType op, Type type)
{
    for (size_t step = 1; step < lanes.size(); step *= 2) {
        for (size_t i = 0; i + step < lanes.size(); i += 2 * step) {
            const Lane a = lanes[i], b = lanes[i + step];
            lanes[i] = !a || !b                ? (a ? a : b)
                       : op == ReduceType::SUM ? type.Round(*a + *b)
                       : op == ReduceType::MAX ? Larger(*a, *b)
                                               : Smaller(*a, *b);
        }
    }
    return lanes[0];
}

/// The source's lanes, by repeat.
std::vector<std::vector<Lane>> LanesOf(const Model &model, const Form &form, Type type)
{
    std::vector<std::vector<Lane>> repeats;
    form.ForEachLane([&](uint32_t repeat, uint32_t lane) {
        repeats.resize(repeat + 1, std::vector<Lane>(form.lanes));
        repeats[repeat][lane] = model.Get(1, form.Index(1, type, repeat, lane));
    });
    return repeats;
}

uint32_t Find(const std::vector<Lane> &lanes, Real value)
{
    uint32_t i = 0;
    while (!lanes[i] || !(*lanes[i] == value || (std::isnan(*lanes[i]) && std::isnan(value)))) {
        ++i;
    }
    return i;
}

template <class T> void CheckTensorReduction(ReduceType op)
{
    const Type type = Type::Of<T>();
    ForEachForm(type.bits, [&](Form form, uint64_t seed) {
        form.block[1] = 1;
        Model m({type, type}, seed, seed % 4 != 0);
        const auto repeats = LanesOf(m, form, type);
        std::vector<Lane> results;
        Real inSequence = 0;
        for (const auto &lanes : repeats) {
            results.push_back(Tree(lanes, op, type));
            inSequence = Type::Of<float>().Round(inSequence + *results.back());
        }
        const Real value = op == ReduceType::SUM && form.kind == Form::COUNT ? inSequence : *Tree(results, op, type);
        m.Expect(0, 3, value);
        if (op != ReduceType::SUM) {
            const uint32_t repeat = Find(results, value);
            m.ExpectBits(0, 4, form.Index(1, type, repeat, Find(repeats[repeat], value)));
        }
        const auto dst = m.Tensor<T>(0)[3], src = m.Tensor<T>(1), work = m.Tensor<T>(2);
        const auto call = [&](auto... rest) {
            op == ReduceType::SUM   ? ReduceSum(dst, src, work, rest...)
            : op == ReduceType::MAX ? ReduceMax(dst, src, work, rest..., true)
                                    : ReduceMin(dst, src, work, rest..., true);
        };
        form.Call(call, [&](auto mask, auto sets) { call(mask.SetIf(sets), form.repeats, form.stride[1]); });
        m.Verify("reduction " + std::to_string(static_cast<int>(op)) + " in form " + std::to_string(form.kind));
    });
}

using ReduceCall = std::function<void(const Model &, atb_py::ascendc::Mask, const Form &)>;

/// `span` is the lanes of one result, as a fraction of the repeat: 1, 8, or 0 for a pair.
void CheckSingleReduction(Type type, ReduceType op, uint32_t parts, ReduceOrder order, const ReduceCall &call)
{
    ForEachForm(type.bits, [&](Form form, uint64_t seed) {
        if (form.kind == Form::COUNT) {
            return;
        }
        form.stride[0] = 2;
        Model m({type, type}, seed, seed % 4 != 0);
        const uint32_t results = parts == 0 ? form.lanes / 2 : parts, span = form.lanes / results;
        uint32_t at = 0;
        for (const auto &lanes : LanesOf(m, form, type)) {
            for (uint32_t i = 0; i < results; ++i) {
                const Lane value = Tree({lanes.begin() + i * span, lanes.begin() + (i + 1) * span}, op, type);
                if (value && order == ReduceOrder::ORDER_ONLY_VALUE) {
                    m.Expect(0, at + i, *value);
                } else if (value && order == ReduceOrder::ORDER_ONLY_INDEX) {
                    type.bits == 16 ? m.ExpectBits(0, 2 * at + 1, 0) : void();
                    m.ExpectBits(0, at * 32 / type.bits, Find(lanes, *value));
                } else if (value) {
                    m.Expect(0, 2 * at + (order == ReduceOrder::ORDER_INDEX_VALUE), *value);
                    m.ExpectBits(0, 2 * at + (order == ReduceOrder::ORDER_VALUE_INDEX), Find(lanes, *value));
                }
            }
            at += 2 * results;
        }
        form.Call([](uint32_t) {}, [&](auto mask, auto sets) { call(m, mask.SetIf(sets), form); });
        m.Verify("reduction into " + std::to_string(results) + " in form " + std::to_string(form.kind));
    });
}

#define CHECK_SINGLE(op, parts, order, Name, ...)                                                                      \
    CheckSingleReduction(Type::Of<T>(), ReduceType::op, parts, order,                                                  \
                         [&](const Model &m, atb_py::ascendc::Mask mask, const Form &f) {                              \
                             Name(m.Tensor<T>(0), m.Tensor<T>(1), __VA_ARGS__);                                        \
                         })
#define STRIDES f.stride[0], f.block[1], f.stride[1]

template <class T> void CheckReductions()
{
    for (const ReduceType op : {ReduceType::SUM, ReduceType::MAX, ReduceType::MIN}) {
        CheckTensorReduction<T>(op);
    }
    constexpr ReduceOrder value = ReduceOrder::ORDER_ONLY_VALUE;
    for (const ReduceOrder order :
         {ReduceOrder::ORDER_VALUE_INDEX, ReduceOrder::ORDER_INDEX_VALUE, value, ReduceOrder::ORDER_ONLY_INDEX}) {
        CHECK_SINGLE(MAX, 1, order, WholeReduceMax, mask, f.repeats, STRIDES, order);
        CHECK_SINGLE(MIN, 1, order, WholeReduceMin, mask, f.repeats, STRIDES, order);
    }
    CHECK_SINGLE(SUM, 1, value, WholeReduceSum, mask, f.repeats, STRIDES);
    CHECK_SINGLE(SUM, 1, value, ReduceRepeat<ReduceType::SUM>, mask, f.repeats, STRIDES);
    CHECK_SINGLE(SUM, 1, value, RepeatReduceSum, f.repeats, mask, 0, f.block[1], f.stride[0], f.stride[1]);
    CHECK_SINGLE(SUM, 8, value, BlockReduceSum, f.repeats, mask, STRIDES);
    CHECK_SINGLE(MAX, 8, value, BlockReduceMax, f.repeats, mask, STRIDES);
    CHECK_SINGLE(MIN, 8, value, BlockReduceMin, f.repeats, mask, STRIDES);
    CHECK_SINGLE(MAX, 8, value, ReduceDataBlock<ReduceType::MAX>, mask, f.repeats, STRIDES);
    CHECK_SINGLE(SUM, 0, value, PairReduceSum, f.repeats, mask, STRIDES);
    CHECK_SINGLE(SUM, 0, value, ReducePairElem<ReduceType::SUM>, mask, f.repeats, STRIDES);
}

template <class T> void CheckCompare(CMPMODE mode, bool withScalar)
{
    const Type type = Type::Of<T>();
    ForEachForm(type.bits, [&](const Form &given, uint64_t seed) {
        // The mask is ignored, and a count is of whole repeats.
        Form form = given, whole = given;
        form.count = whole.count = form.kind == Form::COUNT || form.kind == Form::COUNTER ? 2 * form.lanes : form.count;
        whole.kind = whole.count == 2 * form.lanes ? whole.kind : Form::LENGTH;
        Model m({Type::Of<uint8_t>(), type, type}, seed);
        m.Set(2, 5, m.Get(1, 5));
        const T scalar = m.Tensor<T>(1).GetValue(1);
        whole.count = std::max(whole.count, whole.lanes);
        uint32_t byte = 0;
        whole.ForEachLane([&](uint32_t repeat, uint32_t lane) {
            const Real a = m.Get(1, form.Index(1, type, repeat, lane));
            const Real b = withScalar ? m.Get(1, 1) : m.Get(2, form.Index(2, type, repeat, lane));
            const bool outcomes[] = {a<b, a> b, a == b, a <= b, a >= b, a < b || a > b};
            byte = (lane % 8 == 0 ? 0 : byte) | outcomes[static_cast<int>(mode)] << lane % 8;
            m.ExpectBits(0, (repeat * form.lanes + lane) / 8, byte);
        });
        const auto dst = m.Tensor<uint8_t>(0);
        const auto a = m.Tensor<T>(1), b = m.Tensor<T>(2);
        form.Call(
            [&](uint32_t count) {
                withScalar ? CompareScalar(dst, a, scalar, mode, count) : Compare(dst, a, b, mode, count);
            },
            [&](auto mask, auto sets) {
                withScalar ? Compares<T, uint8_t, sets>(dst, a, scalar, mode, mask, form.repeats, form.Unary())
                           : Compare<T, uint8_t, sets>(dst, a, b, mode, mask, form.repeats, form.Binary());
            });
        m.Verify("Compare in form " + std::to_string(form.kind));
    });
}

template <class T> void CheckSelect(SELMODE mode)
{
    const Type type = Type::Of<T>();
    ForEachForm(type.bits, [&](const Form &form, uint64_t seed) {
        Model m({type, type, type, Type::Of<uint8_t>()}, seed);
        const bool withScalar = mode == SELMODE::VSEL_TENSOR_SCALAR_MODE;
        form.ForEachLane([&](uint32_t repeat, uint32_t lane) {
            const uint32_t bit = (mode == SELMODE::VSEL_CMPMASK_SPR ? 0 : repeat * form.lanes) + lane;
            const int source = (m.Bits(3, bit / 8) >> bit % 8 & 1) != 0 ? 1 : 2;
            m.ExpectBits(0, form.Index(0, type, repeat, lane),
                         source == 2 && withScalar ? type.Encode(-7)
                                                   : m.Bits(source, form.Index(source, type, repeat, lane)));
        });
        const auto call = [&](auto... rest) {
            withScalar ? Select(m.Tensor<T>(0), m.Tensor<uint8_t>(3), m.Tensor<T>(1), T(-7), mode, rest...)
                       : Select(m.Tensor<T>(0), m.Tensor<uint32_t>(3), m.Tensor<T>(1), m.Tensor<T>(2), mode, rest...);
        };
        form.Call(call, [&](auto mask, auto sets) { call(mask.SetIf(sets), form.repeats, form.Binary()); });
        m.Verify("Select in form " + std::to_string(form.kind));
    });
}

template <class T> void CheckGather()
{
    const Type type = Type::Of<T>();
    ForEachForm(type.bits, [&](Form form, uint64_t seed) {
        form.block[0] = 1;
        Model m({type, type, Type::Of<uint32_t>()}, seed);
        form.ForEachLane([&](uint32_t repeat, uint32_t lane) {
            const uint32_t index = Scramble(seed * 1000 + repeat * 128 + lane) % 900;
            m.Set(2, repeat * form.lanes + lane, index * sizeof(T));
            m.ExpectBits(0, form.Index(0, type, repeat, lane), m.Bits(1, index + 5));
        });
        const auto call = [&](auto... rest) {
            Gather(m.Tensor<T>(0), m.Tensor<T>(1), m.Tensor<uint32_t>(2), 5 * sizeof(T), rest...);
        };
        form.Call(call, [&](auto mask, auto sets) { call(mask.SetIf(sets), form.repeats, form.stride[0]); });
        m.Verify("Gather in form " + std::to_string(form.kind));
    });
}

/// Pattern 0 stands for a tensor, and 0 lanes for whole repeats.
template <class T> void CheckGatherMask(uint8_t pattern, uint32_t lanes, GatherMaskParams params)
{
    InKernel([&] {
        Model m({Type::Of<T>(), Type::Of<T>(), Type::Of<uint8_t>()}, pattern);
        const uint32_t perBlock = 32 / sizeof(T);
        uint64_t expected = 0, kept = 0;
        for (uint32_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
            for (uint32_t lane = 0; lane < (lanes != 0 ? lanes : 8 * perBlock); ++lane) {
                const bool isKept = pattern == 0
                                        ? m.Bits(2, 32 * repeat * params.src1RepeatStride + lane / 8) >> lane % 8 & 1
                                    : pattern <= 2 ? lane % 2 == pattern - 1u
                                                   : pattern == 7 || lane % 4 == pattern - 3u;
                const uint32_t block = repeat * params.src0RepeatStride + lane / perBlock * params.src0BlockStride;
                isKept ? m.ExpectBits(0, expected++, m.Bits(1, block * perBlock + lane % perBlock)) : void();
            }
        }
        pattern == 0 ? GatherMask(m.Tensor<T>(0), m.Tensor<T>(1), m.Tensor<T>(2), lanes != 0, lanes, params, kept)
                     : GatherMask(m.Tensor<T>(0), m.Tensor<T>(1), pattern, lanes != 0, lanes, params, kept);
        CHECK_EQ(kept, expected);
        m.Verify("GatherMask with pattern " + std::to_string(pattern));
    });
}

} // namespace

TEST(ReductionsMatchTheReference)
{
    CheckReductions<half>();
    CheckReductions<float>();
}

TEST(ReductionsCoverMoreThan255Repeats)
{
    InKernel([] {
        constexpr uint32_t count = 40000;
        const auto x = Ub<float>(0, count), dst = Ub<float>(4 * count, 8), work = Ub<float>(4 * count + 32, 2048);
        Duplicate(x, 1.0f, count);
        x.SetValue(33333, 5.0f);
        ReduceSum(dst, x, work, count - 1);
        CHECK_EQ(dst.GetValue(0), count + 3);
        ReduceSum(dst, x, work, 64, count / 64, 8);
        CHECK_EQ(dst.GetValue(0), count + 4);
        ReduceMax(dst, x, work, count, true);
        CHECK_EQ(dst.ReinterpretCast<uint32_t>().GetValue(1), 33333u);
    });
}

TEST(CompareMatchesTheReference)
{
    for (const bool withScalar : {false, true}) {
        for (const CMPMODE mode : {CMPMODE::LT, CMPMODE::GT, CMPMODE::EQ, CMPMODE::LE, CMPMODE::GE, CMPMODE::NE}) {
            CheckCompare<half>(mode, withScalar);
            CheckCompare<float>(mode, withScalar);
        }
        CheckCompare<int32_t>(CMPMODE::EQ, withScalar);
    }
}

TEST(SelectMatchesTheReference)
{
    for (const SELMODE mode :
         {SELMODE::VSEL_CMPMASK_SPR, SELMODE::VSEL_TENSOR_SCALAR_MODE, SELMODE::VSEL_TENSOR_TENSOR_MODE}) {
        CheckSelect<half>(mode);
        CheckSelect<float>(mode);
    }
}

TEST(TheCompareRegisterFeedsSelect)
{
    InKernel([] {
        const Type type = Type::Of<float>();
        Model m({type, type, type}, 1, true);
        for (uint32_t i = 0; i < 64; ++i) {
            m.Expect(0, i, m.Get(m.Get(1, i) > m.Get(2, i) ? 1 : 2, i));
        }
        const auto saved = Ub<uint64_t>(16384, 4), viaOperator = Ub<uint64_t>(16416, 1);
        Compare(m.Tensor<float>(1), m.Tensor<float>(2), CMPMODE::GT, 64, BinaryRepeatParams());
        GetCmpMask(saved);
        Compare(m.Tensor<float>(1), m.Tensor<float>(2), CMPMODE::EQ, 64, BinaryRepeatParams());
        SetCmpMask(saved);
        Select<float, SELMODE::VSEL_CMPMASK_SPR>(m.Tensor<float>(0), m.Tensor<float>(1), m.Tensor<float>(2), 1, {});
        m.Verify("Select");
        viaOperator.ReinterpretCast<uint8_t>() = m.Tensor<float>(1) > m.Tensor<float>(2);
        CHECK_EQ(viaOperator.GetValue(0), saved.GetValue(0));
    });
}

TEST(GathersMatchTheReference)
{
    CheckGather<half>();
    CheckGather<uint32_t>();
    for (uint8_t pattern = 0; pattern <= 7; ++pattern) {
        CheckGatherMask<uint16_t>(pattern, 0, {1, 3, 8, 0});
        CheckGatherMask<uint32_t>(pattern, 0, {2, 2, 17, 1});
        CheckGatherMask<uint32_t>(pattern, 147, {1, 2, 20, 2});
    }
}
