#include "host/attention/append.h"

#include <algorithm>
#include <cstring>

#include "mki/host_kernel.h"

namespace atb::kernels {
namespace {

/// ATB writes where the device's lengths say. One of its demos leaves them unwritten and must succeed, so lengths that
/// name no token, or lead outside a tensor, are no fault: the host's then apply.
bool DeviceLengthsApply(const PlaceTokensTiling &t, const int32_t *ends, const int32_t *lengths)
{
    if (ends == nullptr || lengths == nullptr ||
        (std::equal(t.ends.begin(), t.ends.end(), ends) && std::equal(t.lengths.begin(), t.lengths.end(), lengths))) {
        return false;
    }
    int64_t total = 0;
    for (size_t b = 0; b < t.ends.size(); ++b) {
        const bool fits = t.ringSize > 0 ? lengths[b] <= 1 && std::min<int64_t>(ends[b], t.ringSize) <= t.capacity
                                         : ends[b] <= t.capacity;
        if (lengths[b] < 0 || (t.runs[b] != 0 && (ends[b] < lengths[b] || !fits))) {
            return false;
        }
        total += lengths[b];
    }
    return total > 0 && total <= t.tokens;
}

} // namespace

ATB_HOST_KERNEL(PlaceTokensKernel, PlaceTokensTiling)
{
    const int32_t *ends = args.In<int32_t>(0), *lengths = args.In<int32_t>(1);
    const bool followsDevice = DeviceLengthsApply(t, ends, lengths);
    int64_t token = 0;
    for (size_t b = 0; b < t.ends.size(); ++b) {
        const int64_t rows = followsDevice ? lengths[b] : t.rows[b];
        const int64_t start = (followsDevice ? ends[b] : t.ends[b]) - rows;
        const int64_t row = t.ringSize > 0 ? start % t.ringSize : start;
        args.Out<TokenCopy>(0)[b] = {token, static_cast<int64_t>(b) * t.capacity + row,
                                     t.runs[b] != 0 && start >= 0 ? rows : 0};
        token += rows;
    }
}

ATB_HOST_KERNEL(CacheAppendKernel, CacheAppendTiling)
{
    const TokenCopy &copy = args.In<TokenCopy>(3)[block];
    if (copy.tokens == 0) {
        return;
    }
    const int64_t token = (args.In(2) != nullptr ? *args.In<int32_t>(2) : 0) * t.layerTokens + copy.toToken;
    for (const auto &[tensor, bytes] : {std::pair{0, t.keyBytes}, {1, t.valueBytes}}) {
        std::memmove(args.Out(tensor) + token * bytes, args.In(tensor) + copy.fromToken * bytes, copy.tokens * bytes);
    }
}

} // namespace atb::kernels
