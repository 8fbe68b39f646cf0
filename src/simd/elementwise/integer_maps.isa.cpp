#include "simd/elementwise/map.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

/// Stores `function(read)` as `Out`, for as many elements at a time as a register holds of `Widest`.
/// `read(operand, T{})` gives an operand's elements at that position.
template <class Widest, class Out, class Function>
ATB_SIMD_INLINE __attribute__((flatten)) void MapIntegers(const MapRow &shared, Function function)
{
    constexpr size_t kGroup = kVectorBytes / sizeof(Widest);
    const MapRow row = shared;
    const auto mapGroup = [&](size_t i, size_t count) {
        const auto read = [&](const void *operand, auto element) {
            const auto *from = static_cast<const decltype(element) *>(operand);
            Vec<decltype(element), kGroup> values{};
            PrefetchAhead(from, i);
            std::memcpy(&values, from + i, count * sizeof(element));
            return values;
        };
        using Result = Vec<Out, kGroup>;
        const Result result = __builtin_convertvector(function(row, read), Result);
        PrefetchAhead(static_cast<Out *>(row.out), i);
        std::memcpy(static_cast<Out *>(row.out) + i, &result, count * sizeof(Out));
    };
    const size_t rest = row.count % kGroup, whole = row.count - rest;
    for (size_t i = 0; i < whole; i += kGroup) {
        mapGroup(i, kGroup);
    }
    if (rest > 0) {
        mapGroup(whole, rest);
    }
}

template <class T> void Add(const MapRow &row)
{
    MapIntegers<T, T>(row, [](const MapRow &r, auto read) { return read(r.a, T{}) + read(r.b, T{}); });
}

template <class T> void Subtract(const MapRow &row)
{
    MapIntegers<T, T>(row, [](const MapRow &r, auto read) { return read(r.a, T{}) - read(r.b, T{}); });
}

void Less64(const MapRow &row)
{
    // Narrowing by way of 32 bits keeps GCC from doing it lane by lane.
    using Narrower = Vec<int32_t, kLanes / 2>;
    MapIntegers<int64_t, int8_t>(row, [](const MapRow &r, auto read) {
        return __builtin_convertvector(read(r.a, int64_t{}) < read(r.b, int64_t{}), Narrower) & 1;
    });
}

void Greater64(const MapRow &row) { Less64({row.count, row.out, row.b, row.a}); }

template <class From, class To> void Resize(const MapRow &row)
{
    MapIntegers<int64_t, To>(row, [](const MapRow &r, auto read) { return read(r.a, From{}); });
}

void LogicalNot(const MapRow &row)
{
    MapIntegers<int8_t, int8_t>(row, [](const MapRow &r, auto read) { return (read(r.a, int8_t{}) == 0) & 1; });
}

void LogicalAnd(const MapRow &row)
{
    MapIntegers<int8_t, int8_t>(
        row, [](const MapRow &r, auto read) { return (read(r.a, int8_t{}) != 0) & (read(r.b, int8_t{}) != 0) & 1; });
}

void LogicalOr(const MapRow &row)
{
    MapIntegers<int8_t, int8_t>(
        row, [](const MapRow &r, auto read) { return ((read(r.a, int8_t{}) | read(r.b, int8_t{})) != 0) & 1; });
}

void Select16(const MapRow &row)
{
    MapIntegers<int16_t, int16_t>(row, [](const MapRow &r, auto read) {
        const auto condition = __builtin_convertvector(read(r.a, int8_t{}), Vec<int16_t>);
        return Select(condition != 0, read(r.b, int16_t{}), read(r.c, int16_t{}));
    });
}

void MaskedFill16(const MapRow &row)
{
    MapIntegers<int16_t, int16_t>(row, [](const MapRow &r, auto read) {
        const auto mask = __builtin_convertvector(read(r.b, int8_t{}), Vec<int16_t>);
        return Select(mask != 0, Vec<int16_t>{} + static_cast<int16_t>(r.scalars.fillBits), read(r.a, int16_t{}));
    });
}

void MaskedFill32(const MapRow &row)
{
    MapIntegers<int32_t, int32_t>(row, [](const MapRow &r, auto read) {
        const VecI mask = SignExtend(read(r.b, int8_t{}));
        return Select(mask != 0, Splat(static_cast<int32_t>(r.scalars.fillBits)), read(r.a, int32_t{}));
    });
}

/// Without prefetches, which only slow a run of whole-line stores.
void Fill16(const MapRow &row)
{
    constexpr size_t kGroup = kVectorBytes / sizeof(int16_t);
    const Vec<int16_t> values = Vec<int16_t>{} + static_cast<int16_t>(row.scalars.fillBits);
    auto *out = static_cast<int16_t *>(row.out), *end = out + row.count;
#pragma GCC unroll 4
    for (size_t groups = row.count / kGroup; groups > 0; --groups, out += kGroup) {
        StoreBits(out, values);
    }
    StoreBits(out, values, static_cast<size_t>(end - out));
}

IntegerMapLoops IntegerMapTable()
{
    IntegerMapLoops loops{};
    // Unsigned arithmetic gives the same bits, and is defined to wrap.
    loops.add32 = Add<uint32_t>;
    loops.add64 = Add<uint64_t>;
    loops.subtract64 = Subtract<uint64_t>;
    loops.less64 = Less64;
    loops.greater64 = Greater64;
    loops.int32To64 = Resize<int32_t, int64_t>;
    loops.int64To32 = Resize<int64_t, int32_t>;
    loops.logicalNot = LogicalNot;
    loops.logicalAnd = LogicalAnd;
    loops.logicalOr = LogicalOr;
    loops.select16 = Select16;
    loops.maskedFill16 = MaskedFill16;
    loops.maskedFill32 = MaskedFill32;
    loops.fill16 = Fill16;
    return loops;
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(IntegerMapLoops, IntegerMaps, IntegerMapTable())
