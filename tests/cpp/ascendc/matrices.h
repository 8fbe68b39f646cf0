// Small whole-number matrices, whose products every type holds exactly.
#pragma once

#include "reference.h"

/// From -3 to 3.
inline int Entry(int which, uint32_t row, uint32_t column)
{
    return Scramble(uint64_t(which) << 40 | row << 20 | column) % 7 - 3;
}

inline int Product(uint32_t row, uint32_t column, uint32_t depth)
{
    int sum = 0;
    for (uint32_t k = 0; k < depth; ++k) {
        sum += Entry(0, row, k) * Entry(1, k, column);
    }
    return sum;
}

template <class T> T FromWhole(int value)
{
    if constexpr (std::is_same_v<T, bfloat16_t>) {
        return ToBfloat16(value);
    } else {
        return static_cast<T>(value);
    }
}

template <class T> Real ValueOf(T value) { return Type::Of<T>().Decode(atb_py::ascendc::ScalarBits(value)); }

/// Matrix `which`, of `rows` by `columns`, stored as it is or transposed, in ND or in NZ.
template <class T>
std::vector<T> Stored(int which, uint32_t rows, uint32_t columns, bool transposed = false, bool nz = false)
{
    constexpr uint32_t width = 32 / sizeof(T);
    const uint32_t height = transposed ? columns : rows, length = transposed ? rows : columns;
    std::vector<T> data(nz ? AlignUp(height, 16) * AlignUp(length, width) : height * length);
    for (uint32_t i = 0; i < height; ++i) {
        for (uint32_t j = 0; j < length; ++j) {
            data[nz ? (j / width * AlignUp(height, 16) + i) * width + j % width : i * length + j] =
                FromWhole<T>(transposed ? Entry(which, j, i) : Entry(which, i, j));
        }
    }
    return data;
}

/// Runs a kernel without the checker and with it, which must find nothing. `verify` follows each run.
inline void RunBothWays(Launch &launch, const std::function<void()> &kernel, const std::function<void()> &verify)
{
    for (const bool check : {false, true}) {
        launch.spec.check = check;
        CHECK_EQ(launch.FaultOf(kernel), "");
        verify();
    }
}
