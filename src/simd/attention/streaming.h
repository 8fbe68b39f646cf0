// The loops for a few query rows, as in decoding. Each lane of a vector is a key, or an element of a head.
#pragma once

#include "simd/attention/softmax.h"
#include "simd/attention/stage.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// Lane i of the result is the sum of the lanes of vectors[i].
template <size_t Count = kLanes> ATB_SIMD_INLINE VecF SumEach(const VecF *vectors)
{
    if constexpr (Count == 1) {
        return vectors[0];
    } else {
        const VecF left = SumEach<Count / 2>(vectors), right = SumEach<Count / 2>(vectors + Count / 2);
#if ATB_SIMD_BYTES == 64
        const auto even = __m512i(LaneIndices() * 2), odd = __m512i(LaneIndices() * 2 + 1);
        return _mm512_permutex2var_ps(left, even, right) + _mm512_permutex2var_ps(left, odd, right);
#elif ATB_SIMD_BYTES == 32
        if constexpr (Count == kLanes) {
            return _mm256_permute2f128_ps(left, right, 0x20) + _mm256_permute2f128_ps(left, right, 0x31);
        }
        return _mm256_shuffle_ps(left, right, 0x88) + _mm256_shuffle_ps(left, right, 0xdd);
#elif defined(__x86_64__)
        return _mm_shuffle_ps(left, right, 0x88) + _mm_shuffle_ps(left, right, 0xdd);
#else
        return VecF(vpaddq_f32(float32x4_t(left), float32x4_t(right)));
#endif
    }
}

/// One row's dot products with kLanes staged keys.
ATB_SIMD_INLINE VecF DotWithKeys(const TileState &tile, size_t row, const uint32_t *keys)
{
    const uint32_t *query = tile.queries + row * tile.chunks * kChunkWords;
    VecF sums[kLanes] = {};
    for (size_t word = 0; word < tile.chunks * kChunkWords; word += kLanes) {
        if (word == tile.keyChunks * kChunkWords) {
#pragma GCC unroll 16
            for (size_t i = 0; i < kLanes; ++i) {
                sums[i] *= tile.terms.keyScale[row];
            }
        }
        const VecF part = LoadBits<VecF>(query + word);
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i) {
            sums[i] = Fma(part, LoadBits<VecF>(keys + StagedAt(word) + i * kChunkWords), sums[i]);
        }
    }
    return SumEach(sums);
}

/// Writes one row's scores, and returns its new maximum.
inline float ScoreRow(const TileState &tile, size_t row, const KeyRun &run, size_t keys, float *scores)
{
    const AttentionRule &rule = *tile.rule;
    const RowTerms &terms = tile.terms;
    AttentionScratch &scratch = *tile.scratch;
    if (rule.maskFactor != 0) {
        StageBias(tile, row, run, keys, scratch.bias);
    }
    const VecI first = Splat(terms.firstKey[row] - run.position);
    const VecI end = Splat(Min(terms.endKey[row] - run.position, run.count));
    VecF most = Splat(terms.max[row]);
    for (size_t key = 0; key < keys; key += kLanes) {
        scratch.lookahead.Step();
        const VecI indices = LaneIndices() + static_cast<int32_t>(key);
        VecF score = DotWithKeys(tile, row, scratch.keys + key * kChunkWords);
        if (rule.hasOffsets) {
            score += Load(run.offsets + key, LanesWithin(run.count, key));
        }
        score = AdjustScore(rule, score, Splat(terms.scale[row]), Splat(terms.slope[row]),
                            terms.position[row] - run.position - indices);
        if (rule.maskFactor != 0) {
            score += Load(scratch.bias + key);
        }
        score = HideOutside(score, indices, first, end);
        Store(scores + key, score);
        most = Max(score, most);
    }
    return ReduceMax(most);
}

/// Replaces one row's scores by their weights, and returns the sum of those.
template <bool Quantises> float WeighRow(float max, float weightScale, size_t keys, float *scores)
{
    VecF sum{};
    for (size_t key = 0; key < keys; key += kLanes) {
        Store(scores + key, Weigh<Quantises>((Load(scores + key) - max) * kLog2E, Splat(weightScale), sum));
    }
    return ReduceSum(sum);
}

/// sums = sums * decay + weights . values, for `Vectors` vectors of one row's sums.
template <size_t Vectors>
ATB_SIMD_INLINE void AddValues(const float *weights, const uint32_t *values, size_t keys, float decay, float *sums,
                               Lookahead &lookahead)
{
    // Keys take turns, so that eight sums are always in flight.
    constexpr size_t kTurns = 8 / Vectors;
    VecF partial[8] = {};
    for (size_t key = 0; key < keys; key += kTurns) {
        if (key % kChunkWords == 0) {
            lookahead.Step();
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i) {
            const uint32_t *value = values + (key + i / Vectors) * kChunkWords + StagedAt(i % Vectors * kLanes);
            partial[i] = Fma(Splat(weights[key + i / Vectors]), LoadBits<VecF>(value), partial[i]);
        }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
        float *target = sums + i % Vectors * kLanes;
        Store(target, Fma(Load(target), Splat(i < Vectors ? decay : 1.0f), partial[i]));
    }
}

inline void AbsorbStreaming(TileState &tile, const KeyRun &run, bool maximaOnly)
{
    constexpr size_t kWide = 4 * kLanes;
    AttentionScratch &scratch = *tile.scratch;
    RowTerms &terms = tile.terms;
    const size_t keys = RoundUp(run.count, kChunkWords);
    const size_t valueSteps = maximaOnly ? 0 : DivideUp(tile.valueWords, kWide) * keys / kChunkWords;
    scratch.lookahead.SpreadOver(tile.rows * (keys / kLanes + valueSteps));

    StageRunKeys<FloatWords>(tile, run);
    float decays[kChunkWords];
    for (size_t row = 0; row < tile.rows; ++row) {
        const float max = ScoreRow(tile, row, run, keys, scratch.scores + row * kMaxRunKeys);
        decays[row] = Decay(Splat((terms.max[row] - max) * kLog2E))[0];
        terms.max[row] = max;
    }
    if (maximaOnly) {
        return;
    }
    const auto weigh = tile.rule->quantisesWeights ? WeighRow<true> : WeighRow<false>;
    for (size_t row = 0; row < tile.rows; ++row) {
        const float sum = weigh(terms.max[row], terms.weightScale[row], keys, scratch.scores + row * kMaxRunKeys);
        terms.sum[row] = terms.sum[row] * decays[row] + sum;
    }
    const uint32_t *values = StageRunValues<FloatWords>(tile, run, scratch.keys);
    for (size_t word = 0, step = 0; word < tile.valueWords; word += step) {
        step = word + kWide <= tile.valueWords ? kWide : kLanes;
        for (size_t row = 0; row < tile.rows; ++row) {
            const float *weights = scratch.scores + row * kMaxRunKeys;
            float *sums = tile.sums + row * tile.valueWords + word;
            if (step == kWide) {
                AddValues<4>(weights, values + StagedAt(word), keys, decays[row], sums, scratch.lookahead);
            } else {
                AddValues<1>(weights, values + StagedAt(word), keys, decays[row], sums, scratch.lookahead);
            }
        }
    }
}

inline void TakeRowQueries(TileState &tile, size_t /*first*/)
{
    uint32_t *target = tile.queries;
    for (size_t row = 0; row < tile.rows; ++row) {
        for (size_t word = 0; word < tile.chunks * kChunkWords; word += kLanes, target += kLanes) {
            StoreBits(target, LoadBits<VecU>(tile.scratch->keys + row * kChunkWords + StagedAt(word)));
        }
    }
}

inline void GiveRowValues(TileState &tile, size_t /*first*/)
{
    std::memcpy(tile.scratch->results, tile.sums, tile.rows * tile.valueWords * sizeof(float));
}

constexpr TileLoops kStreamingLoops = {1, FloatWords::StageKeys, TakeRowQueries, AbsorbStreaming, GiveRowValues};

} // namespace atb_py::simd::ATB_SIMD_ISA
