#include "host/attention/gradient.h"

#include "host/common.h"
#include "mki/host_kernel.h"
#include "mki/utils/math/math.h"
#include "runtime/thread_pool.h"
#include "simd/gemm/gemm.h"

namespace atb::kernels {
namespace {

using simd::BFloat16;
using simd::ElementType;
using simd::GemmMatrix;
using Tiling = AttentionGradientTiling;

constexpr int64_t SIDE = Tiling::SIDE, MAX_HEAD_SIZE = 256;

enum Input : size_t { QUERIES, KEYS, VALUES, OUTPUT_GRADIENTS, OUTPUTS, MAXIMA, SUMS };
enum Output : size_t { QUERY_GRADIENTS, KEY_GRADIENTS, VALUE_GRADIENTS, QUERY_SUMS };

struct GradientScratch {
    alignas(64) float products[SIDE * SIDE], weightGradients[SIDE * SIDE];
    alignas(64) BFloat16 weights[SIDE * SIDE], productGradients[SIDE * SIDE];
    alignas(64) float keySums[SIDE * MAX_HEAD_SIZE], valueSums[SIDE * MAX_HEAD_SIZE];
};

simd::Gemm ProductOf(GemmMatrix a, GemmMatrix b, int64_t columns, int64_t depth, float *target, int64_t stride)
{
    simd::Gemm gemm;
    gemm.inputType = ElementType::BFloat16;
    gemm.m = SIDE, gemm.n = columns, gemm.k = depth;
    gemm.a = a, gemm.b = b;
    gemm.c = target, gemm.cStride = stride;
    return gemm;
}

/// square = a . b^T
void MultiplyRows(GemmMatrix a, GemmMatrix b, int64_t depth, float *square)
{
    simd::Gemm gemm = ProductOf(a, b, SIDE, depth, square, SIDE);
    gemm.transposeB = true;
    simd::RunGemm(gemm);
}

/// sums += square . rows, or with the square's transpose.
void Accumulate(const BFloat16 *square, bool transposes, GemmMatrix rows, int64_t width, float *sums, int64_t stride)
{
    simd::Gemm gemm = ProductOf(GemmMatrix::Nd(square, SIDE), rows, width, SIDE, sums, stride);
    gemm.transposeA = transposes;
    gemm.epilogue.addend = sums;
    simd::RunGemm(gemm);
}

void AddSquare(const Mki::HostArgs &args, const Tiling &t, const Tiling::Task &task, int64_t head, int64_t query,
               int64_t key, GradientScratch &scratch)
{
    const auto rowsOf = [&](Input input, const RowStrides &strides, int64_t token, int64_t headIndex) {
        return GemmMatrix::Nd(args.In<BFloat16>(input) + strides.At(task.batch, token, headIndex), strides.token);
    };
    const GemmMatrix queries = rowsOf(QUERIES, t.query, query, head), keys = rowsOf(KEYS, t.key, key, task.kvHead);
    const GemmMatrix outputGradients = rowsOf(OUTPUT_GRADIENTS, t.output, query, head);
    MultiplyRows(queries, keys, t.querySize, scratch.products);
    MultiplyRows(outputGradients, rowsOf(VALUES, t.value, key, task.kvHead), t.valueSize, scratch.weightGradients);
    for (int64_t i = 0; i < SIDE; ++i) {
        const int64_t output = t.output.At(task.batch, query + i, head);
        const int64_t statistic = t.statistics.At(task.batch, query + i, head);
        const int64_t end = t.window > 0 ? query + i + 1 - key : SIDE, first = t.window > 0 ? end - t.window : 0;
        simd::DifferentiateRow(
            {SIDE, static_cast<int32_t>(first), static_cast<int32_t>(end), scratch.products + i * SIDE,
             scratch.weightGradients + i * SIDE, static_cast<size_t>(t.valueSize), args.In<BFloat16>(OUTPUTS) + output,
             args.In<BFloat16>(OUTPUT_GRADIENTS) + output, t.scale, args.In<float>(MAXIMA)[statistic],
             args.In<float>(SUMS)[statistic], scratch.weights + i * SIDE, scratch.productGradients + i * SIDE});
    }
    if (task.ownsKeys) {
        Accumulate(scratch.weights, true, outputGradients, t.valueSize, scratch.valueSums, t.valueSize);
        Accumulate(scratch.productGradients, true, queries, t.querySize, scratch.keySums, t.keySize);
    }
    if (task.ownsQueries) {
        float *sums = args.Out<float>(QUERY_SUMS) + t.query.At(task.batch, query, head);
        Accumulate(scratch.productGradients, false, keys, t.querySize, sums, t.query.token);
    }
}

/// Calls `body(head, query)` for every `step`th query of each of a task's heads.
template <class Body> void ForEachQuery(const Tiling &t, const Tiling::Task &task, int64_t step, const Body &body)
{
    for (int64_t head = task.kvHead * t.group; head < (task.kvHead + 1) * t.group; ++head) {
        for (int64_t query = task.firstQuery; query < task.endQuery; query += step) {
            body(head, query);
        }
    }
}

void AddKeySquares(const Mki::HostArgs &args, const Tiling &t, const Tiling::Task &task, int64_t key)
{
    thread_local const std::unique_ptr<GradientScratch> threadScratch(new GradientScratch);
    GradientScratch &scratch = *threadScratch;
    if (task.ownsKeys) {
        std::fill_n(scratch.keySums, SIDE * t.keySize, 0.0f);
        std::fill_n(scratch.valueSums, SIDE * t.valueSize, 0.0f);
    }
    ForEachQuery(t, task, SIDE, [&](int64_t head, int64_t query) {
        if (t.window == 0 || (key <= query && query - (key + SIDE - 1) < t.window)) {
            AddSquare(args, t, task, head, query, key, scratch);
        }
    });
    for (int64_t i = 0; task.ownsKeys && i < SIDE; ++i) {
        simd::MixRow(args.Out<BFloat16>(KEY_GRADIENTS) + t.key.At(task.batch, key + i, task.kvHead),
                     ElementType::BFloat16, t.keySize, scratch.keySums + i * t.keySize, 1);
        simd::MixRow(args.Out<BFloat16>(VALUE_GRADIENTS) + t.value.At(task.batch, key + i, task.kvHead),
                     ElementType::BFloat16, t.valueSize, scratch.valueSums + i * t.valueSize, 1);
    }
}

} // namespace

void DivideGradient(Tiling &tiling, int64_t batch, int64_t kvHeads, int64_t queries, int64_t keys)
{
    // A task that takes a whole key head does five products for each square. Smaller tasks keep more threads busy, but
    // meet each square twice, for seven products.
    const int64_t heads = batch * kvHeads, threads = atb_py::runtime::ThreadCount();
    const bool takesWholeHeads = Mki::Utils::RoundUp(heads, threads) * 5 <= heads * 7;
    for (int64_t index = 0; index < heads; ++index) {
        const int64_t b = index / kvHeads, head = index % kvHeads;
        if (takesWholeHeads) {
            tiling.tasks.push_back({b, head, 0, queries, 0, keys, true, true});
            continue;
        }
        for (int64_t key = 0; key < keys; key += SIDE) {
            tiling.tasks.push_back({b, head, 0, queries, key, key + SIDE, false, true});
        }
        for (int64_t query = queries; query > 0; query -= SIDE) {
            tiling.tasks.push_back({b, head, query - SIDE, query, 0, keys, true, false});
        }
    }
}

ATB_HOST_KERNEL(AttentionGradientKernel, AttentionGradientTiling)
{
    const Tiling::Task &task = t.tasks[block];
    float *querySums = args.Out<float>(QUERY_SUMS);
    if (task.ownsQueries) {
        ForEachQuery(t, task, 1, [&](int64_t head, int64_t query) {
            std::fill_n(querySums + t.query.At(task.batch, query, head), t.querySize, 0.0f);
        });
    }
    for (int64_t key = task.firstKey; key < task.endKey; key += SIDE) {
        AddKeySquares(args, t, task, key);
    }
    if (task.ownsQueries) {
        ForEachQuery(t, task, 1, [&](int64_t head, int64_t query) {
            const int64_t at = t.query.At(task.batch, query, head);
            simd::MixRow(args.Out<BFloat16>(QUERY_GRADIENTS) + at, ElementType::BFloat16, t.querySize, querySums + at,
                         1);
        });
    }
}

} // namespace atb::kernels
