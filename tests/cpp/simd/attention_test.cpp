// The attention tile against a plain loop, on operands that end at an inaccessible page.
#include <cmath>
#include <vector>

#include "check.h"
#include "guarded_buffer.h"
#include "simd/attention/attention.h"
#include "simd/convert/convert.h"

using namespace atb_py::simd;

namespace {

/// Small whole numbers, which every type holds.
struct Matrix {
    Matrix(ElementType type, size_t rows, size_t width, size_t seed)
        : layout{type, width, width * SizeOf(type)}, memory(rows * layout.rowBytes)
    {
        for (size_t i = 0; i < rows * width; ++i) {
            values.push_back(static_cast<float>((i * i / 3 + i * seed) % 7) - 3);
        }
        Convert().Row(ElementType::Float32, type)(values.data(), memory.Data(), values.size());
    }

    const void *Row(size_t row) const { return memory.Data() + row * layout.rowBytes; }
    double At(size_t row, size_t column) const { return values[row * layout.width + column]; }

    HeadLayout layout;
    GuardedBuffer memory;
    std::vector<float> values;
};

void CheckTile(ElementType type, size_t rowCount, size_t width, bool hasMask)
{
    constexpr int32_t KEYS = 83, SECOND_RUN = kMaxRunKeys;
    const ElementType floatType = type == ElementType::Int8 ? ElementType::BFloat16 : type;
    const Matrix queries(type, rowCount, width, 1), keys(type, KEYS, width, 2), values(type, KEYS, width, 3);
    const Matrix mask(floatType, rowCount, KEYS, 4);
    AttentionRule rule;
    rule.floatType = floatType, rule.queryType = type;
    rule.key = keys.layout, rule.value = values.layout;
    rule.maskFactor = hasMask ? 0.5f : 0;
    std::vector<QueryRow> rows(rowCount);
    for (size_t i = 0; i < rowCount; ++i) {
        rows[i].query = queries.Row(i), rows[i].mask = mask.Row(i);
        rows[i].endKey = KEYS - static_cast<int32_t>(rowCount - 1 - i);
        rows[i].firstKey = rows[i].endKey / 3;
        rows[i].scale = 0.03f;
    }
    const KeyRun first{keys.Row(0), nullptr, values.Row(0), 0, SECOND_RUN};
    const KeyRun second{keys.Row(SECOND_RUN), nullptr,           values.Row(SECOND_RUN),
                        SECOND_RUN,           KEYS - SECOND_RUN, SECOND_RUN};
    AttentionTile tile;
    tile.Begin(rule, rows.data(), rowCount);
    tile.Absorb(first, &second);
    tile.Absorb(second, nullptr);

    for (size_t i = 0; i < rowCount; ++i) {
        std::vector<double> sums(width);
        double total = 0;
        for (int32_t key = rows[i].firstKey; key < rows[i].endKey; ++key) {
            double score = mask.At(i, key) * rule.maskFactor;
            for (size_t column = 0; column < width; ++column) {
                score += queries.At(i, column) * keys.At(key, column) * rows[i].scale;
            }
            const double weight = std::exp(score);
            total += weight;
            for (size_t column = 0; column < width; ++column) {
                sums[column] += weight * values.At(key, column);
            }
        }
        const AttentionResult result = tile.Result(i);
        CHECK(std::abs(result.max + std::log(result.sum) - std::log(total)) < 1e-4);
        for (size_t column = 0; column < width; ++column) {
            CHECK(std::abs(result.values[column] / result.sum - sums[column] / total) < 0x1p-7);
        }
    }
}

} // namespace

TEST(AttentionTilesMatchAPlainLoop)
{
    for (const ElementType type : {ElementType::Float16, ElementType::BFloat16, ElementType::Int8}) {
        for (const size_t rows : {1, 2, 3, 6, 13, 40, 70}) {
            for (const size_t width : {1, 37, 80}) {
                CheckTile(type, rows, width, false);
                CheckTile(type, rows, width, true);
            }
        }
    }
}
