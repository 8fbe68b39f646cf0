// The loops for many query rows. Each lane of a vector is a row, so softmax needs no step across lanes, and both
// products broadcast words of the keys or values as they lie. Rows are taken in *panels* of a few vectors; a panel's
// queries, scores and sums are stored transposed.
#pragma once

#include <utility>

#include "simd/attention/softmax.h"
#include "simd/attention/stage.h"
#include "simd/gemm/lookahead.h"
#include "simd/vec_rows.h"

namespace atb_py::simd::ATB_SIMD_ISA {

struct Panel {
    size_t first, rows;
};

/// The panel that holds `row`. Panels are as wide as the registers allow, and narrow by halves at the end.
inline Panel PanelOf(const TileState &tile, size_t row)
{
    const size_t padded = RoundUp(tile.rows, kChunkWords);
    size_t rows = kPanelColumns;
    while (row / rows * rows + rows > padded) {
        rows /= 2;
    }
    return {row / rows * rows, rows};
}

/// Fetches the next run into the cache, a few lines at each step of the arithmetic.
class Fetcher {
public:
    Fetcher() {}
    Fetcher(const AttentionRule &rule, const KeyRun *next, size_t steps)
    {
        if (next != nullptr) {
            Add(rule.key, next->key, next->count);
            Add(rule.rope, next->rope, next->count);
            Add(rule.value, next->value != next->key ? next->value : nullptr, next->count);
        }
        pace_ = lines_.Count() / steps + 1;
    }

    ATB_SIMD_INLINE void Step()
    {
        const size_t end = Min(done_ + pace_, lines_.Count());
        for (size_t line = done_; line < end; ++line) {
            __builtin_prefetch(reinterpret_cast<const void *>(lines_.Lines()[line]), 0, 2);
        }
        done_ = end;
    }

private:
    void Add(const HeadLayout &layout, const void *rows, size_t count)
    {
        const size_t bytes = layout.width * SizeOf(layout.type);
        if (rows != nullptr && layout.blockBytes == kNzBlockBytes) {
            lines_.Add(rows, count, bytes, layout.rowBytes);
        } else if (rows != nullptr) {
            lines_.Add(rows, bytes / kNzBlockBytes, count * kNzBlockBytes, layout.blockBytes);
        }
    }

    Lookahead lines_;
    size_t done_ = 0, pace_ = 0;
};

/// sums[line] = sums[line] * factors + the sum over the depth of staged(line, depth) * panel[depth]
struct PanelProduct {
    const uint32_t *staged;
    size_t lines, chunks, steps; ///< The depth is `chunks` times `steps`.
    const uint32_t *panel;
    float *sums;
    const float *factors; ///< One for each row; null starts from 0.
};

/// The factors under which a product adds to its sums.
constexpr struct Ones {
    constexpr Ones()
    {
        for (float &lane : lanes) {
            lane = 1;
        }
    }

    alignas(64) float lanes[kPanelColumns] = {};
} kOnes;

/// A line is a staged row if `OfKeys`, else a staged column.
template <class Words, size_t Vectors, bool OfKeys> void MultiplyPanel(const PanelProduct &product, Fetcher &fetcher)
{
    constexpr size_t kLines = kVectorRegisters / 2 / Vectors, kRows = Vectors * kLanes;
    constexpr size_t kLineStep = OfKeys ? kChunkWords : 1, kDepthStep = OfKeys ? 1 : kChunkWords;
    const PanelProduct p = product;
    for (size_t line = 0; line < p.lines; line += kLines) {
        fetcher.Step();
        float *target = p.sums + line * kRows;
        VecF sums[kLines * Vectors];
#pragma GCC unroll 16
        for (size_t i = 0; i < kLines * Vectors; ++i) {
            sums[i] =
                p.factors == nullptr ? VecF{} : Load(target + i * kLanes) * Load(p.factors + i % Vectors * kLanes);
        }
        const uint32_t *panel = p.panel;
        for (size_t chunk = 0; chunk < p.chunks; ++chunk) {
            const uint32_t *staged = p.staged + (OfKeys ? line * kChunkWords + chunk * kChunkStride : StagedAt(line));
            for (size_t step = 0; step < p.steps; ++step, staged += kDepthStep, panel += kRows) {
#pragma GCC unroll 16
                for (size_t i = 0; i < kLines * Vectors; ++i) {
                    sums[i] = Words::MultiplyAdd(LoadBits<VecU>(panel + i % Vectors * kLanes),
                                                 staged[i / Vectors * kLineStep] - VecU{}, sums[i]);
                }
            }
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < kLines * Vectors; ++i) {
            Store(target + i * kLanes, sums[i]);
        }
    }
}

template <class Words, bool OfKeys, size_t Vectors = kPanelVectors>
ATB_SIMD_INLINE void Multiply(size_t rows, const PanelProduct &product, Fetcher &fetcher)
{
    if constexpr (Vectors * kLanes > kChunkWords) {
        if (rows < Vectors * kLanes) {
            return Multiply<Words, OfKeys, Vectors / 2>(rows, product, fetcher);
        }
    }
    MultiplyPanel<Words, Vectors, OfKeys>(product, fetcher);
}

/// The chunks of a panel's queries that stay in the first-level cache while the keys pass.
constexpr size_t kSliceChunks = 6;

template <class Words> void ScorePanel(const TileState &tile, Panel panel, size_t keys, Fetcher &fetcher)
{
    AttentionScratch &scratch = *tile.scratch;

    const uint32_t *queries = tile.queries + panel.first * tile.chunks * kChunkWords;
    for (size_t chunk = 0, count = 0; chunk < tile.chunks; chunk += count) {
        count = Min(kSliceChunks, (chunk < tile.keyChunks ? tile.keyChunks : tile.chunks) - chunk);
        const float *factors = chunk == 0                ? nullptr
                               : chunk == tile.keyChunks ? tile.terms.keyScale + panel.first
                                                         : kOnes.lanes;
        Multiply<Words, true>(panel.rows,
                              {scratch.keys + chunk * kChunkStride, keys, count, kChunkWords,
                               queries + chunk * kChunkWords * panel.rows, scratch.scores, factors},
                              fetcher);
    }
}

/// Stages a panel's mask, and returns the most that it adds to any score.
inline float StagePanelBias(const TileState &tile, Panel panel, const KeyRun &run, size_t keys)
{
    VecF most = Splat(-kInfinity);
    for (size_t i = 0; i < panel.rows; ++i) {
        most = Max(most, StageBias(tile, panel.first + i, run, keys, tile.scratch->bias + i * kMaxRunKeys));
    }
    return ReduceMax(most);
}

/// At least the magnitude of every element in the first `rows` rows of some chunks; NaN if one of them is.
template <class Words> float LargestStaged(const uint32_t *words, size_t chunks, size_t rows)
{
    // Magnitudes are ordered as their bits are, and there a NaN is the largest.
    VecI largest{};
    for (size_t chunk = 0; chunk < chunks; ++chunk, words += kChunkStride) {
        for (size_t word = 0; word < rows * kChunkWords; word += kLanes) {
            const auto bits = LoadBits<VecU>(words + word);
            largest = Max(largest, VecI(bits & 0x7fffffffu));
            if constexpr (Words::kElements == 2) {
                largest = Max(largest, VecI(bits << 16 & 0x7fffffffu));
            }
        }
    }
    return BitCast<float>(ReduceMax(largest));
}

/// A bound on the products of a tile's queries with a run's staged keys; not finite if a key or a value is not.
template <class Words> float BoundProducts(TileState &tile, const KeyRun &run, const uint32_t *values)
{
    if (tile.largestQuery < 0) {
        tile.largestQuery = LargestStaged<Words>(tile.queries, 1, RoundUp(tile.rows, kChunkWords) * tile.chunks);
    }
    const float largestKey = LargestStaged<Words>(tile.scratch->keys, tile.chunks, run.count);
    const float largestValue =
        LargestStaged<Words>(values, tile.valueWords / kChunkWords, DivideUp(run.count, Words::kElements));
    const auto width = static_cast<float>(tile.rule->key.width + tile.rule->rope.width);
    return largestValue < kInfinity ? tile.largestQuery * largestKey * width : kInfinity;
}

/// Whether keys with products up to `products`, to which the mask adds at most `bias`, would all get a weight of 0.
inline bool WeighNothing(const TileState &tile, Panel panel, float products, float bias)
{
    constexpr float kVanishingGap = 104; // exp(-104) is 0 as a float.
    const AttentionRule &rule = *tile.rule;
    const RowTerms &terms = tile.terms;
    bool vanish = !rule.hasOffsets && rule.alibi == Alibi::None;
    for (size_t row = panel.first; row < Min(panel.first + panel.rows, tile.rows); ++row) {
        const float scale = __builtin_fabsf(terms.scale[row]) * Max(1.0f, __builtin_fabsf(terms.keyScale[row]));
        vanish &= Max(rule.clampMin, products * scale) + bias < terms.max[row] - kVanishingGap;
    }
    return vanish;
}

/// Turns the dot products of one vector of rows into scores.
inline void AdjustScores(const TileState &tile, size_t row, const KeyRun &run, size_t keys, const float *bias,
                         float *scores, size_t stride)
{
    const AttentionRule rule = *tile.rule;
    const VecF scale = Load(tile.terms.scale + row), slope = Load(tile.terms.slope + row);
    const VecI distance = LoadInt(tile.terms.position + row) - run.position;
    for (int32_t key = 0; key < Min(run.count, static_cast<int32_t>(keys)); ++key) {
        const VecF product = Load(scores + key * stride) + (rule.hasOffsets ? run.offsets[key] : 0.0f);
        Store(scores + key * stride, AdjustScore(rule, product, scale, slope, distance - key));
    }
    for (size_t key = 0; rule.maskFactor != 0 && key < keys; key += kLanes) {
        VecU square[kLanes];
        for (size_t i = 0; i < kLanes; ++i) {
            square[i] = LoadBits<VecU>(bias + i * kMaxRunKeys + key);
        }
        ForEachColumn(square, [&](size_t i, VecU column) {
            Store(scores + (key + i) * stride, Load(scores + (key + i) * stride) + VecF(column));
        });
    }
}

/// Hides the keys that one vector of rows does not see, and returns the rows' new maxima.
inline VecF RaiseMaxima(const TileState &tile, size_t row, const KeyRun &run, size_t keys, float *scores, size_t stride)
{
    const VecI first = LoadInt(tile.terms.firstKey + row) - run.position;
    const VecI end = Min(LoadInt(tile.terms.endKey + row) - run.position, Splat(run.count));
    if (Any((first > 0) | (end < static_cast<int32_t>(keys)))) {
        for (int32_t key = 0; key < static_cast<int32_t>(keys); ++key) {
            Store(scores + key * stride, HideOutside(Load(scores + key * stride), Splat(key), first, end));
        }
    }
    VecF most = Load(tile.terms.max + row);
    for (size_t key = 0; key < keys; key += 4, scores += 4 * stride) {
        const VecF left = Max(Load(scores), Load(scores + stride));
        most = Max(Max(left, Max(Load(scores + 2 * stride), Load(scores + 3 * stride))), most);
    }
    return most;
}

/// Replaces one vector of rows' scores by their weights, and returns the sums of those.
template <class Words, bool Quantises>
VecF WeighScores(VecF max, VecF rate, VecF weightScale, size_t keys, float *scores, size_t stride)
{
    VecF evenSum{}, oddSum{};
    for (size_t key = 0; key < keys; key += 2) {
        const VecF even = Weigh<Quantises>((Load(scores + key * stride) - max) * rate, weightScale, evenSum);
        const VecF odd = Weigh<Quantises>((Load(scores + (key + 1) * stride) - max) * rate, weightScale, oddSum);
        Words::StoreWeights(scores, stride, key, even, odd);
    }
    return evenSum + oddSum;
}

/// Leaves the weights in the scratch's scores, and in `decays` the factors on all that came before.
template <class Words>
void SoftmaxPanel(TileState &tile, Panel panel, const KeyRun &run, size_t keys, bool maximaOnly, float *decays)
{
    RowTerms &terms = tile.terms;
    for (size_t i = 0; i < panel.rows; i += kLanes) {
        const size_t row = panel.first + i;
        float *scores = tile.scratch->scores + i;
        if (!tile.defersScale) {
            AdjustScores(tile, row, run, keys, tile.scratch->bias + i * kMaxRunKeys, scores, panel.rows);
        }
        const VecF before = Load(terms.max + row), max = RaiseMaxima(tile, row, run, keys, scores, panel.rows);
        Store(terms.max + row, max);
        if (maximaOnly) {
            continue;
        }
        const VecF rate = tile.defersScale ? Load(terms.scale + row) * kLog2E : Splat(kLog2E);
        const auto weigh = tile.rule->quantisesWeights ? WeighScores<Words, true> : WeighScores<Words, false>;
        const VecF sum = weigh(max, rate, Load(terms.weightScale + row), keys, scores, panel.rows);
        const VecF decay = Decay((before - max) * rate);
        Store(terms.sum + row, Fma(Load(terms.sum + row), decay, sum));
        Store(decays + i, decay);
    }
}

/// How many of a run's keys a panel must meet, in whole squares.
inline size_t KeysToMeet(const TileState &tile, Panel panel, const KeyRun &run)
{
    VecI most{};
    for (size_t row = panel.first; row < panel.first + panel.rows; row += kLanes) {
        const VecI end = Min(LoadInt(tile.terms.endKey + row) - run.position, Splat(run.count));
        most = Max(most, Select(LoadInt(tile.terms.firstKey + row) - run.position < end, end, VecI{}));
    }
    return RoundUp(static_cast<size_t>(ReduceMax(ToFloat(most))), kChunkWords);
}

template <class Words> void AbsorbBlocked(TileState &tile, const KeyRun &run, const KeyRun *next, bool maximaOnly)
{
    AttentionScratch &scratch = *tile.scratch;
    const size_t lines = run.count * DivideUp(tile.chunks, kSliceChunks) + (maximaOnly ? 0 : tile.valueWords);
    Fetcher fetcher(*tile.rule, next, DivideUp(lines * tile.rows, kVectorRegisters / 2 * kLanes));
    const uint32_t *values = nullptr;
    bool hasKeys = false;
    float products = -1; // Negative until a mask hides a whole panel.
    for (Panel panel{0, 0}; panel.first + panel.rows < tile.rows;) {
        panel = PanelOf(tile, panel.first + panel.rows);
        const size_t keys = KeysToMeet(tile, panel, run);
        if (keys == 0) {
            continue;
        }
        if (!std::exchange(hasKeys, true)) {
            StageRunKeys<Words>(tile, run);
        }
        // ATB's masks hide a key with about -10000 or less, which a large score can still outweigh.
        constexpr float kHiding = -5000;
        if (const float bias = tile.rule->maskFactor != 0 ? StagePanelBias(tile, panel, run, keys) : 0;
            bias <= kHiding) {
            if (values == nullptr) {
                values = StageRunValues<Words>(tile, run);
            }
            if (products < 0) {
                products = BoundProducts<Words>(tile, run, values);
            }
            if (WeighNothing(tile, panel, products, bias)) {
                continue;
            }
        }
        ScorePanel<Words>(tile, panel, keys, fetcher);
        alignas(64) float decays[kPanelColumns];
        SoftmaxPanel<Words>(tile, panel, run, keys, maximaOnly, decays);
        if (maximaOnly) {
            continue;
        }
        if (values == nullptr) {
            values = StageRunValues<Words>(tile, run);
        }
        Multiply<Words, false>(panel.rows,
                               {values, tile.valueWords, 1, keys / Words::kElements,
                                reinterpret_cast<const uint32_t *>(scratch.scores),
                                tile.sums + panel.first * tile.valueWords, decays},
                               fetcher);
    }
}

inline void TransposeSquare(const uint32_t *source, size_t sourceStride, uint32_t *target, size_t targetStride)
{
    VecU square[kLanes];
    for (size_t i = 0; i < kLanes; ++i) {
        square[i] = LoadBits<VecU>(source + i * sourceStride);
    }
    ForEachColumn(square, [&](size_t i, VecU column) { StoreBits(target + i * targetStride, column); });
}

inline void TakePanelQueries(TileState &tile, size_t first)
{
    const size_t words = tile.chunks * kChunkWords;
    for (size_t i = 0; i < kChunkWords; i += kLanes) {
        const Panel panel = PanelOf(tile, first + i);
        uint32_t *target = tile.queries + panel.first * words + (first + i - panel.first);
        for (size_t word = 0; word < words; word += kLanes) {
            TransposeSquare(tile.scratch->keys + i * kChunkWords + StagedAt(word), kChunkWords,
                            target + word * panel.rows, panel.rows);
        }
    }
}

inline void GivePanelValues(TileState &tile, size_t first)
{
    const size_t words = tile.valueWords;
    for (size_t i = 0; i < kChunkWords; i += kLanes) {
        const Panel panel = PanelOf(tile, first + i);
        const float *source = tile.sums + panel.first * words + (first + i - panel.first);
        for (size_t word = 0; word < words; word += kLanes) {
            TransposeSquare(reinterpret_cast<const uint32_t *>(source + word * panel.rows), panel.rows,
                            reinterpret_cast<uint32_t *>(tile.scratch->results + i * words + word), words);
        }
    }
}

template <class Words>
constexpr TileLoops kBlockedLoops = {Words::kElements, Words::StageKeys, TakePanelQueries, AbsorbBlocked<Words>,
                                     GivePanelValues};

} // namespace atb_py::simd::ATB_SIMD_ISA
