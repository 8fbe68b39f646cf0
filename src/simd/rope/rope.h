// The rotary position embedding of one token, and the tables that it uses.
#pragma once

#include "simd/element_type.h"
#include "simd/isa.h"

namespace atb_py::simd {

/// Each head is cut into pieces, which are paired: (u, v) becomes (u * cos - v * sin, v * cos + u * sin).
struct RopeHeads {
    size_t count;
    size_t size;   ///< Elements in a head, and in a row of cos or sin.
    size_t piece;  ///< `size` is an even multiple of it; size / 2 pairs the halves, and 1 pairs neighbours.
    size_t xPitch; ///< Elements from one head to the next.
    size_t yPitch;
};

/// `y` may be `x`.
using RopeLoop = void (*)(const RopeHeads &heads, const void *x, const void *cos, const void *sin, void *y);

struct RopeLoops {
    // These compute in float and round once. The tables have the type of x, unless the name says otherwise.
    RopeLoop float16;
    RopeLoop bfloat16;
    RopeLoop float16WithFloatTables;
    /// Rounds each product to float16 too.
    RopeLoop float16Stepwise;
    /// RopeGrad's rule, in float16: each piece is its own partner, and takes the other piece's sine. Not for `piece` 1.
    RopeLoop float16Gradient;

    /// The sines and cosines of `position * frequencies[i]` as Float16 or BFloat16. `count` is a multiple of 16.
    void (*tables)(float position, const float *frequencies, size_t count, ElementType type, void *sin, void *cos);
};

ATB_SIMD_API const RopeLoops &Rope();

} // namespace atb_py::simd
