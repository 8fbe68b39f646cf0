#include "simd/rope/rope.h"

#include "simd/shuffle.h"
#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

enum class Rule { RoundOnce, Stepwise, Gradient };

struct SwapNeighbours {
    static constexpr int Source(size_t lane, size_t) { return lane ^ 1; }
};

template <class T, Rule R> ATB_SIMD_INLINE VecF Mix(VecF x, VecF cos, VecF partner, VecF sin)
{
    return R == Rule::Stepwise ? RoundTo<T>(x * cos) + RoundTo<T>(partner * sin) : Fma(x, cos, partner * sin);
}

template <class T, class Table, Rule R>
ATB_SIMD_INLINE void RotateNeighbours(size_t size, const T *x, const Table *cos, const Table *sin, T *y)
{
    const VecF signs = Select((LaneIndices() & 1) == 0, Splat(-1.0f), Splat(1.0f));
    ForEachVector(size, [&](size_t i, auto lanes) {
        const VecF values = Load(x + i, lanes), partners = Shuffle<SwapNeighbours>(values, values) * signs;
        Store(y + i, Mix<T, R>(values, Load(cos + i, lanes), partners, Load(sin + i, lanes)), lanes);
    });
}

template <class T, class Table, Rule R>
ATB_SIMD_INLINE void RotatePair(size_t piece, const T *x, const Table *cos, const Table *sin, T *y)
{
    ForEachVector(piece, [&](size_t i, auto lanes) {
        const size_t j = i + piece;
        const VecF u = Load(x + i, lanes), uCos = Load(cos + i, lanes), uSin = Load(sin + i, lanes);
        const VecF v = Load(x + j, lanes), vCos = Load(cos + j, lanes), vSin = Load(sin + j, lanes);
        Store(y + i, R == Rule::Gradient ? u * (uCos + vSin) : Mix<T, R>(u, uCos, -v, uSin), lanes);
        Store(y + j, R == Rule::Gradient ? v * (vCos - uSin) : Mix<T, R>(v, vCos, u, vSin), lanes);
    });
}

template <class T, class Table, Rule R = Rule::RoundOnce>
void Rotate(const RopeHeads &heads, const void *source, const void *cosRow, const void *sinRow, void *target)
{
    const auto [count, size, piece, xPitch, yPitch] = heads;
    const auto *x = static_cast<const T *>(source);
    const auto *cos = static_cast<const Table *>(cosRow), *sin = static_cast<const Table *>(sinRow);
    auto *y = static_cast<T *>(target);
    for (size_t head = 0; head < count; ++head, x += xPitch, y += yPitch) {
        if (R != Rule::Gradient && piece == 1) {
            RotateNeighbours<T, Table, R>(size, x, cos, sin, y);
            continue;
        }
        for (size_t i = 0; i < size; i += 2 * piece) {
            RotatePair<T, Table, R>(piece, x + i, cos + i, sin + i, y + i);
        }
    }
}

void Tables(float position, const float *frequencies, size_t count, ElementType type, void *sin, void *cos)
{
    for (size_t i = 0; i < count; i += kLanes) {
        const auto store = [&](void *row, VecF values) {
            if (type == ElementType::Float16) {
                Store(static_cast<Half *>(row) + i, values);
            } else {
                Store(static_cast<BFloat16 *>(row) + i, values);
            }
        };
        const VecF angles = Load(frequencies + i) * position;
        store(sin, Sin(angles));
        store(cos, Cos(angles));
    }
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(RopeLoops, Rope,
                RopeLoops{Rotate<Half, Half>, Rotate<BFloat16, BFloat16>, Rotate<Half, float>,
                          Rotate<Half, Half, Rule::Stepwise>, Rotate<Half, Half, Rule::Gradient>, Tables})
