#include "atb/core/workspace_planner.h"

#include <algorithm>

#include "atb/utils/error.h"
#include "mki/utils/math/math.h"

namespace atb {
namespace {

constexpr uint64_t MAX_WORKSPACE_BYTES = uint64_t{1} << 48;

// The order of steps holds only within one stream.
bool CanShare(const Buffer &a, const Buffer &b)
{
    const bool ordered = !a.crossesStreams && !b.crossesStreams && a.streamId == b.streamId;
    return ordered && (a.lastStep < b.firstStep || b.lastStep < a.firstStep);
}

} // namespace

void Buffer::Use(size_t step, uint32_t stream)
{
    if (!used) {
        used = true;
        firstStep = step;
        streamId = stream;
    }
    lastStep = step;
    crossesStreams = crossesStreams || stream != streamId;
}

// Largest first, each in the lowest gap that fits.
uint64_t PlaceBuffers(std::vector<Buffer> &buffers)
{
    std::vector<Buffer *> waiting;
    for (Buffer &buffer : buffers) {
        ATB_REQUIRE(buffer.size <= MAX_WORKSPACE_BYTES, ERROR_OUT_OF_DEVICE_MEMORY,
                    "it needs {} bytes of workspace, which no device has", buffer.size);
        if (buffer.used) {
            buffer.size = Mki::Utils::RoundUp(buffer.size, WORKSPACE_ALIGNMENT);
            waiting.push_back(&buffer);
        }
    }
    std::stable_sort(waiting.begin(), waiting.end(),
                     [](const Buffer *a, const Buffer *b) { return a->size > b->size; });

    std::vector<const Buffer *> placed; // By rising offset.
    uint64_t total = 0;
    for (Buffer *buffer : waiting) {
        for (const Buffer *other : placed) {
            if (other->offset >= buffer->offset + buffer->size) {
                break;
            }
            if (!CanShare(*buffer, *other)) {
                buffer->offset = std::max(buffer->offset, other->offset + other->size);
            }
        }
        const auto isLower = [](const Buffer *a, const Buffer *b) { return a->offset < b->offset; };
        placed.insert(std::upper_bound(placed.begin(), placed.end(), buffer, isLower), buffer);
        total = std::max(total, buffer->offset + buffer->size);
    }
    return total;
}

} // namespace atb
