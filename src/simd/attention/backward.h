// The backward pass on the forward pass's panel product, with the roles exchanged: lanes are keys, and queries pass by.
#pragma once

#include "simd/attention/blocked.h"
#include "simd/attention/gradient_state.h"

namespace atb_py::simd::ATB_SIMD_ISA {

inline HeadLayout LayoutOf(StridedRows<const BFloat16> rows, size_t size)
{
    return {ElementType::BFloat16, size, rows.stride * sizeof(BFloat16)};
}

/// Stores kMaxRunKeys rows from `first` on in panels whose lanes are rows.
template <class Words>
void PackByRow(StridedRows<const BFloat16> rows, size_t size, size_t first, uint32_t *staging, uint32_t *panels)
{
    const size_t words = size / Words::kElements;
    Words::StageKeys(LayoutOf(rows, size), rows[first], kMaxRunKeys, staging);
    for (size_t i = 0; i < kMaxRunKeys; i += kLanes) {
        uint32_t *target = panels + (first + i - i % kPanelColumns) * words + i % kPanelColumns;
        for (size_t word = 0; word < words; word += kLanes) {
            TransposeSquare(staging + i * kChunkWords + StagedAt(word), kChunkWords, target + word * kPanelColumns,
                            kPanelColumns);
        }
    }
}

template <class Words> void BeginGradient(GradientState &tile)
{
    constexpr size_t kDepth = kGradientKeys / Words::kElements;
    const GradientKeys &given = tile.given;
    uint32_t *staging = tile.queryRows;
    for (size_t first = 0; first < kGradientKeys; first += kMaxRunKeys) {
        PackByRow<Words>(given.keys, given.keySize, first, staging, tile.keys);
        PackByRow<Words>(given.values, given.valueSize, first, staging, tile.values);
        Words::StageValues(LayoutOf(given.keys, given.keySize), given.keys[first], kMaxRunKeys, staging);
        for (size_t column = 0; column < given.keySize; column += kLanes) {
            uint32_t *target = tile.keysByElement + (column - column % kPanelColumns) * kDepth + column % kPanelColumns;
            for (size_t i = 0; i < kMaxRunKeys / Words::kElements; ++i) {
                StoreBits(target + (first / Words::kElements + i) * kPanelColumns,
                          LoadBits<VecU>(staging + StagedAt(column) + i * kChunkWords));
            }
        }
    }
    std::memset(tile.keySums, 0, kGradientKeys * given.keySize * sizeof(float));
    std::memset(tile.valueSums, 0, kGradientKeys * given.valueSize * sizeof(float));
}

template <class Words> void StageQueries(GradientState &tile, const GradientQueries &run)
{
    const HeadLayout queries = LayoutOf(run.queries, tile.given.keySize);
    const HeadLayout outputs = LayoutOf(run.outputGradients, tile.given.valueSize);
    Words::StageKeys(queries, run.queries.data, kGradientQueries, tile.queryRows);
    Words::StageKeys(outputs, run.outputGradients.data, kGradientQueries, tile.outputRows);
    if (tile.given.wantsGradients) {
        Words::StageValues(queries, run.queries.data, kGradientQueries, tile.queryColumns);
        Words::StageValues(outputs, run.outputGradients.data, kGradientQueries, tile.outputColumns);
    }
    for (size_t query = 0; query < kGradientQueries; ++query) {
        VecF dot{};
        for (size_t i = 0; i < outputs.width; i += kLanes) {
            dot = Fma(Load(run.outputs[query] + i), Load(run.outputGradients[query] + i), dot);
        }
        tile.meanGradients[query] = ReduceSum(dot);
        tile.shares[query] = 1 / run.sums[query];
    }
}

/// From the products with the panel of keys at `first`, and the weights' gradients, to the weights and the products'
/// gradients, in place.
template <class Words> void DifferentiatePanel(GradientState &tile, const GradientQueries &run, size_t first)
{
    const float scale = tile.given.scale;
    const int32_t window = tile.given.window;
    for (size_t lane = 0; lane < kPanelColumns; lane += kLanes) {
        const size_t key = first + lane;
        const VecI positions = LaneIndices() + (tile.given.position - run.position + static_cast<int32_t>(key));
        auto *rows =
            reinterpret_cast<typename Words::Element *>(tile.productGradientRows + StagedAt(key / Words::kElements));
        for (size_t pair = 0; pair < kGradientQueries; pair += 2) {
            VecF weights[2], gradients[2];
#pragma GCC unroll 2
            for (size_t i = 0; i < 2; ++i) {
                const size_t query = pair + i, at = query * kPanelColumns + lane;
                VecF exponent = Fma(Load(tile.weights + at), Splat(scale), Splat(-run.maxima[query]));
                if (window > 0) {
                    const VecI end = Splat(static_cast<int32_t>(query) + 1);
                    exponent = HideOutside(exponent, positions, end - window, end);
                }
                weights[i] = Decay(exponent * kLog2E) * tile.shares[query];
                gradients[i] = (Load(tile.productGradients + at) - tile.meanGradients[query]) * weights[i] * scale;
                Words::StoreElements(rows + query * kChunkWords * Words::kElements, gradients[i]);
            }
            Words::StoreWeights(tile.weights + lane, kPanelColumns, pair, weights[0], weights[1]);
            Words::StoreWeights(tile.productGradients + lane, kPanelColumns, pair, gradients[0], gradients[1]);
        }
    }
}

template <class Words>
void MeetKeyPanel(GradientState &tile, const GradientQueries &run, size_t first, Fetcher &fetcher)
{
    const size_t keySize = tile.given.keySize, valueSize = tile.given.valueSize;
    const auto multiplyRows = [&](const uint32_t *staged, const uint32_t *panels, size_t size, float *products) {
        const size_t words = size / Words::kElements;
        MultiplyPanel<Words, kPanelVectors, true>(
            {staged, kGradientQueries, words / kChunkWords, kChunkWords, panels + first * words, products, nullptr},
            fetcher);
    };
    const auto addColumns = [&](const uint32_t *staged, const float *factors, size_t size, float *sums) {
        MultiplyPanel<Words, kPanelVectors, false>({staged, size, 1, kGradientQueries / Words::kElements,
                                                    reinterpret_cast<const uint32_t *>(factors), sums + first * size,
                                                    kOnes.lanes},
                                                   fetcher);
    };
    multiplyRows(tile.queryRows, tile.keys, keySize, tile.weights);
    multiplyRows(tile.outputRows, tile.values, valueSize, tile.productGradients);
    DifferentiatePanel<Words>(tile, run, first);
    if (tile.given.wantsGradients) {
        addColumns(tile.outputColumns, tile.weights, valueSize, tile.valueSums);
        addColumns(tile.queryColumns, tile.productGradients, keySize, tile.keySums);
    }
}

template <class Words> void AbsorbQueries(GradientState &tile, const GradientQueries &run)
{
    // The keys that some query of the run sees, in whole runs.
    int64_t first = 0, end = kGradientKeys;
    if (tile.given.window > 0) {
        const int64_t lead = run.position - tile.given.position;
        first = Max<int64_t>(lead + 1 - tile.given.window, 0) / kMaxRunKeys * kMaxRunKeys;
        end = Min<int64_t>(lead + static_cast<int64_t>(kGradientQueries), end);
    }
    if (first >= end) {
        return;
    }
    Fetcher fetcher;
    StageQueries<Words>(tile, run);
    for (int64_t key = first; key < end; key += kPanelColumns) {
        MeetKeyPanel<Words>(tile, run, key, fetcher);
    }
    const size_t firstWord = first / Words::kElements, words = (end - first) / Words::kElements;
    for (size_t column = 0; run.gradients.data != nullptr && column < tile.given.keySize; column += kPanelColumns) {
        const uint32_t *panel = tile.keysByElement + column * kGradientKeys / Words::kElements;
        MultiplyPanel<Words, kPanelVectors, true>({tile.productGradientRows + StagedAt(firstWord), kGradientQueries,
                                                   words / kChunkWords, kChunkWords, panel + firstWord * kPanelColumns,
                                                   tile.weights, nullptr},
                                                  fetcher);
        for (size_t at = 0; at < kGradientQueries * kPanelColumns; at += kLanes) {
            float *target = run.gradients[at / kPanelColumns] + column + at % kPanelColumns;
            Store(target, Load(target) + Load(tile.weights + at));
        }
    }
}

inline void GiveGradients(const float *sums, size_t size, StridedRows<BFloat16> gradients)
{
    for (size_t key = 0; key < kGradientKeys; key += kLanes) {
        const float *source = sums + (key - key % kPanelColumns) * size + key % kPanelColumns;
        for (size_t column = 0; column < size; column += kLanes) {
            VecU square[kLanes];
            for (size_t i = 0; i < kLanes; ++i) {
                square[i] = LoadBits<VecU>(source + (column + i) * kPanelColumns);
            }
            ForEachColumn(square, [&](size_t i, VecU row) { Store(gradients[key + i] + column, VecF(row)); });
        }
    }
}

template <class Words>
constexpr GradientLoops kGradientLoops = {BeginGradient<Words>, AbsorbQueries<Words>, GiveGradients};

} // namespace atb_py::simd::ATB_SIMD_ISA
