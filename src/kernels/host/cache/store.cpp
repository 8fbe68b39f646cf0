#include "kernels/host/cache/store.h"

#include "mki/host_kernel.h"
#include "simd/convert/convert.h"
#include "simd/reduce/reduce.h"

namespace atb::kernels {
namespace {

enum HeadsInput { SLOTS = 2, WINS, LENGTHS, OFFSETS };

/// A head's tokens go to consecutive slots, except those of the gap, which may leave their mean in one slot.
struct HeadRun {
    HeadRun(const Mki::HostArgs &args, const StoreHeadsTiling &t, int64_t run)
        : slot(args.In<int32_t>(SLOTS)[run]), length(args.In<int32_t>(LENGTHS)[run / t.heads])
    {
        const int64_t window = args.In<int32_t>(WINS)[run];
        if (t.window == Window::KeepLast) {
            gapLength = length - window;
        } else if (const int64_t offset = args.In<int32_t>(OFFSETS)[run]; offset != -1) {
            gapStart = offset;
            gapLength = window;
            means = t.window == Window::Average && window > 0;
        }
    }

    int64_t Slots() const { return length - gapLength + means; }

    int64_t slot;
    int64_t length;
    int64_t gapStart = 0;
    int64_t gapLength = 0;
    int64_t means = 0;
};

void StoreMean(aclDataType dtype, const uint8_t *first, int64_t count, const CacheSide &side, uint8_t *target)
{
    constexpr int64_t tile = 256, size = sizeof(uint16_t);
    const simd::FoldLoops &sum = simd::Reduce().Sum(ElementTypeOf(dtype)).fold;
    const auto narrow = simd::Convert().Row(simd::ElementType::Float32, ElementTypeOf(dtype));
    for (int64_t byte = 0; byte < side.cache.tokenBytes; byte += tile * size) {
        const auto columns = static_cast<size_t>(std::min(tile, (side.cache.tokenBytes - byte) / size));
        float totals[tile] = {};
        sum.eachColumn({static_cast<size_t>(count), columns, static_cast<size_t>(side.pitch / size)}, first + byte,
                       totals);
        for (float &total : totals) {
            total /= static_cast<float>(count);
        }
        narrow(totals, target + byte, columns);
    }
}

} // namespace

ATB_HOST_KERNEL(StoreTokensKernel, StoreTokensTiling)
{
    const int32_t *slots = args.In<int32_t>(2);
    for (int64_t token = 0; token < t.tokens; ++token) {
        if (slots[token] < 0 || !t.owners.Owns(block, slots[token])) {
            continue;
        }
        for (size_t i = 0; i < 2 && t.sides[i].cache.tokenBytes > 0; ++i) {
            t.sides[i].cache.Store(args.Out(i), slots[token], args.In(i) + t.sides[i].start + token * t.sides[i].pitch);
        }
    }
}

ATB_HOST_KERNEL(CheckHeadsKernel, StoreHeadsTiling)
{
    for (int64_t i = 0; i < t.sequences * t.heads; ++i) {
        const HeadRun run(args, t, i);
        if (run.slot < 0) {
            continue;
        }
        ATB_KERNEL_REQUIRE(run.gapStart >= 0 && run.gapStart <= run.length,
                           "offsetIndex[{}] is {}, but its sequence has {} tokens; use 0 to {}, or -1 for no window", i,
                           run.gapStart, run.length, run.length);
        ATB_KERNEL_REQUIRE(run.gapLength >= 0 && run.gapStart + run.gapLength <= run.length,
                           "wins[{}] is {}, but its sequence has {} tokens; use 0 to {}", i, args.In<int32_t>(WINS)[i],
                           run.length, run.length - run.gapStart);
        ATB_KERNEL_REQUIRE(run.slot + run.Slots() <= t.slots,
                           "{}[{}] is {} and its head needs {} slots from there, but the caches have {} in all",
                           args.InName(SLOTS), i, run.slot, run.Slots(), t.slots);
    }
}

ATB_HOST_KERNEL(StoreHeadsKernel, StoreHeadsTiling)
{
    for (int64_t i = 0, firstToken = 0; i < t.sequences * t.heads; ++i) {
        const HeadRun run(args, t, i);
        const auto store = [&](int64_t written) {
            const bool isMean = run.means > 0 && written == run.gapStart;
            const int64_t token = written < run.gapStart + run.means ? written : written - run.means + run.gapLength;
            for (size_t s = 0; s < 2; ++s) {
                const CacheSide &side = t.sides[s];
                const int64_t bytes = side.cache.tokenBytes;
                const uint8_t *head = args.In(s) + side.start + (firstToken + token) * side.pitch + i % t.heads * bytes;
                if (isMean) {
                    StoreMean(args.InType(s), head, run.gapLength, side, args.Out(s) + (run.slot + written) * bytes);
                } else {
                    side.cache.Store(args.Out(s), run.slot + written, head);
                }
            }
        };
        for (int64_t slot = run.slot, end = run.slot + run.Slots(); run.slot >= 0 && slot < end;) {
            const int64_t stripeEnd = std::min(end, Mki::Utils::RoundUp(slot + 1, SlotOwners::STRIPE));
            for (slot = t.owners.Owns(block, slot) ? slot : stripeEnd; slot < stripeEnd; ++slot) {
                store(slot - run.slot);
            }
        }
        firstToken += (i + 1) % t.heads == 0 ? run.length : 0;
    }
}

} // namespace atb::kernels
