// What the collectives need of shared memory or of MPI: packets between pairs of ranks, delivered in order.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "comm/waiting.h"

namespace atb_py::comm {

/// Every transport carries packets of this size, at the least.
constexpr size_t SMALL_PACKET_BYTES = 64 << 10;

struct Outgoing {
    /// Lays the header and the data end to end.
    void CopyTo(uint8_t *packet) const
    {
        if (!header.empty()) {
            std::memcpy(packet, header.data(), header.size());
        }
        if (bytes > 0) {
            std::memcpy(packet + header.size(), data, bytes);
        }
    }

    int peer;
    const uint8_t *data;
    size_t bytes;
    std::string_view header{};
};

struct Incoming {
    int peer;
    size_t bytes;                  ///< With a target, the packet's size; else no less than that.
    uint8_t *target = nullptr;     ///< Null leaves the packet in the transport's memory, until the next exchange.
    const uint8_t *data = nullptr; ///< Set to where the packet is.
};

class Transport {
public:
    Transport(int ownRank, int rankCount, size_t largestPacket, const Patience &waits)
        : rank(ownRank), size(rankCount), packetBytes(largestPacket), patience(waits)
    {
    }
    Transport(const Transport &) = delete;
    Transport &operator=(const Transport &) = delete;
    virtual ~Transport() = default;

    /// Sends and receives at most one packet per peer. Afterwards the data that was sent may be changed.
    /// Throws Failure, and is not to be called again after that.
    virtual void Exchange(const std::vector<Outgoing> &sends, std::vector<Incoming> &receives) = 0;

    /// Tells the peers that this rank has given up, if the transport can, so that they need not wait for the timeout.
    virtual void Leave(const std::string & /*reason*/) {}

    const int rank;
    const int size;
    const size_t packetBytes;
    const Patience patience;
};

} // namespace atb_py::comm
