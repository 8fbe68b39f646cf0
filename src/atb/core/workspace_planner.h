// Places temporaries in the workspace, so that those which are never live together share memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace atb {

constexpr uint64_t WORKSPACE_ALIGNMENT = 512;

struct Buffer {
    explicit Buffer(uint64_t bytes) : size(bytes) {}

    /// Steps are given in order.
    void Use(size_t step, uint32_t stream);

    uint64_t size;
    uint64_t offset = 0;
    bool used = false;
    size_t firstStep = 0;
    size_t lastStep = 0;
    uint32_t streamId = 0;
    bool crossesStreams = false;
};

/// Sets the offsets and returns the workspace's size.
uint64_t PlaceBuffers(std::vector<Buffer> &buffers);

} // namespace atb
