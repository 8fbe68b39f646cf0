#include "host/attention/gradient.h"

#include "host/common.h"
#include "mki/host_kernel.h"
#include "mki/utils/math/math.h"
#include "runtime/thread_pool.h"
#include "simd/per_thread.h"

namespace atb::kernels {
namespace {

using simd::BFloat16;
using simd::ElementType;

using Tiling = AttentionGradientTiling;

constexpr int64_t SIDE = Tiling::SIDE;

enum Input : size_t { QUERIES, KEYS, VALUES, OUTPUT_GRADIENTS, OUTPUTS, MAXIMA, SUMS };
enum Output : size_t { QUERY_GRADIENTS, KEY_GRADIENTS, VALUE_GRADIENTS, QUERY_SUMS };

/// Calls `body(head, query)` for every `step`th query of each of a task's heads.
template <class Body> void ForEachQuery(const Tiling &t, const Tiling::Task &task, int64_t step, const Body &body)
{
    for (int64_t head = task.kvHead * t.group; head < (task.kvHead + 1) * t.group; ++head) {
        for (int64_t query = task.firstQuery; query < task.endQuery; query += step) {
            body(head, query);
        }
    }
}

/// Meets the task's queries with the SIDE keys from `key` on.
void DifferentiateKeys(const Mki::HostArgs &args, const Tiling &t, const Tiling::Task &task, int64_t key)
{
    const auto rowsOf = [&](auto *data, const RowStrides &strides, int64_t token, int64_t head) {
        using Rows = simd::StridedRows<std::remove_pointer_t<decltype(data)>>;
        return Rows{data + strides.At(task.batch, token, head), static_cast<size_t>(strides.token)};
    };
    auto &tile = simd::PerThread<simd::GradientTile>();
    tile.Begin({rowsOf(args.In<BFloat16>(KEYS), t.key, key, task.kvHead),
                rowsOf(args.In<BFloat16>(VALUES), t.value, key, task.kvHead), static_cast<size_t>(t.querySize),
                static_cast<size_t>(t.valueSize), t.scale, static_cast<int32_t>(key), static_cast<int32_t>(t.window),
                task.ownsKeys});
    ForEachQuery(t, task, simd::kGradientQueries, [&](int64_t head, int64_t query) {
        const int64_t statistic = t.statistics.At(task.batch, query, head);
        tile.Absorb({rowsOf(args.In<BFloat16>(QUERIES), t.query, query, head),
                     rowsOf(args.In<BFloat16>(OUTPUTS), t.output, query, head),
                     rowsOf(args.In<BFloat16>(OUTPUT_GRADIENTS), t.output, query, head),
                     args.In<float>(MAXIMA) + statistic, args.In<float>(SUMS) + statistic, static_cast<int32_t>(query),
                     task.ownsQueries ? rowsOf(args.Out<float>(QUERY_SUMS), t.query, query, head)
                                      : simd::StridedRows<float>{}});
    });
    if (task.ownsKeys) {
        const auto keyGradients = rowsOf(args.Out<BFloat16>(KEY_GRADIENTS), t.key, key, task.kvHead);
        tile.Finish(keyGradients, rowsOf(args.Out<BFloat16>(VALUE_GRADIENTS), t.value, key, task.kvHead));
        for (int64_t i = 0; i < SIDE; ++i) {
            std::fill(keyGradients[i] + t.querySize, keyGradients[i] + t.keySize, BFloat16{});
        }
    }
}

} // namespace

void DivideGradient(Tiling &tiling, int64_t batch, int64_t kvHeads, int64_t queries, int64_t keys)
{
    // A task that takes a whole key head does five products for each pair of tiles. Smaller tasks keep more threads
    // busy, but meet each pair twice, for seven products.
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
            tiling.tasks.push_back({b, head, query - SIDE, query, 0, tiling.window > 0 ? query : keys, true, false});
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
        DifferentiateKeys(args, t, task, key);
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
