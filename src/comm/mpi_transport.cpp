#include "comm/mpi_transport.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "comm/failure.h"
#include "comm/mpi_world.h"

namespace atb_py::comm {
namespace {

constexpr size_t MPI_PACKET_BYTES = 512 << 10;

// Every MPI has the tags up to 32767.
constexpr int GREETING_TAG = FIRST_FREE_TAG;
constexpr int GROUP_TAGS = 32767 - GREETING_TAG;

/// What each process tells the others as a group forms.
struct Greeting {
    int rank;
    int tag; ///< With which the sender wants this group's packets.
    char key[504];
};

/// Memory that grows on demand and is touched only as far as it is used.
class Staging {
public:
    uint8_t *Reserve(size_t bytes)
    {
        if (bytes > bytes_) {
            memory_.reset(new uint8_t[bytes]);
            bytes_ = bytes;
        }
        return memory_.get();
    }

private:
    std::unique_ptr<uint8_t[]> memory_;
    size_t bytes_ = 0;
};

struct MpiPeer {
    int process = -1;
    int tag = 0;
    Staging outgoing;
    Staging incoming;
};

class MpiTransport final : public Transport {
public:
    MpiTransport(MpiWorld &world, std::vector<MpiPeer> peers, int ownRank, const Patience &waits)
        : Transport(ownRank, static_cast<int>(peers.size()), MPI_PACKET_BYTES, waits), world_(world),
          peers_(std::move(peers))
    {
    }

    void Exchange(const std::vector<Outgoing> &sends, std::vector<Incoming> &receives) override
    {
        messages_.clear();
        for (const Outgoing &packet : sends) {
            MpiPeer &peer = peers_[packet.peer];
            const size_t bytes = packet.header.size() + packet.bytes;
            const uint8_t *source = packet.data;
            if (!packet.header.empty()) {
                uint8_t *joined = peer.outgoing.Reserve(bytes);
                packet.CopyTo(joined);
                source = joined;
            }
            messages_.push_back({peer.process, packet.peer, peer.tag, source, nullptr, bytes});
        }
        for (Incoming &packet : receives) {
            MpiPeer &peer = peers_[packet.peer];
            uint8_t *target = packet.target != nullptr ? packet.target : peer.incoming.Reserve(packet.bytes);
            packet.data = target;
            messages_.push_back({peer.process, packet.peer, peers_[rank].tag, nullptr, target, packet.bytes});
        }
        try {
            world_.Transfer(messages_, patience);
        } catch (const Failure &) {
            static_cast<void>(new std::vector<MpiPeer>(std::move(peers_))); // MPI may still use the staging memory.
            throw;
        }
    }

private:
    MpiWorld &world_;
    std::vector<MpiPeer> peers_; ///< By rank.
    std::vector<MpiWorld::Message> messages_;
};

/// Returns the greetings of `processes`, in their order.
std::vector<Greeting> ExchangeGreetings(MpiWorld &world, const std::vector<int> &processes, int ownProcess,
                                        const Greeting &own, const Patience &patience)
{
    // Greetings that came too late for one meeting would be taken for the next one's.
    static std::mutex meeting;
    static auto &failure = *new std::string;
    static auto &greetings = *new std::vector<Greeting>;
    const std::lock_guard lock(meeting);
    if (!failure.empty()) {
        throw Failure("an earlier group could not be formed: " + failure);
    }
    greetings.assign(processes.size(), own);
    const Greeting &sent = greetings[std::find(processes.begin(), processes.end(), ownProcess) - processes.begin()];
    std::vector<MpiWorld::Message> messages;
    for (size_t i = 0; i < processes.size(); ++i) {
        if (const int process = processes[i]; process != ownProcess) {
            messages.push_back({process, process, GREETING_TAG, &sent, nullptr, sizeof(Greeting)});
            messages.push_back({process, process, GREETING_TAG, nullptr, &greetings[i], sizeof(Greeting)});
        }
    }
    try {
        world.Transfer(messages, patience);
    } catch (const Failure &error) {
        failure = error.what();
        throw;
    }
    return greetings;
}

} // namespace

std::unique_ptr<Transport> MeetOverMpi(const Launcher &launcher, const std::vector<int> &processes,
                                       const std::string &key, int rank)
{
    static std::atomic<unsigned> groupCount{0};
    const Patience patience = Patience::For(launcher.ranksOnThisHost);
    MpiWorld &world = MpiWorld::Get(launcher, patience);

    Greeting own{rank, GREETING_TAG + 1 + static_cast<int>(groupCount++ % GROUP_TAGS), {}};
    std::snprintf(own.key, sizeof(own.key), "%s", key.c_str());
    const std::vector<Greeting> greetings = ExchangeGreetings(world, processes, launcher.rank, own, patience);

    for (const Greeting &greeting : greetings) {
        if (std::strcmp(greeting.key, own.key) != 0) {
            throw Failure(NameRank(greeting.rank) + " came for " + greeting.key +
                          "; all ranks must set up their groups in the same order");
        }
    }
    std::vector<MpiPeer> peers(processes.size());
    for (size_t i = 0; i < processes.size(); ++i) {
        MpiPeer &peer = peers.at(static_cast<size_t>(greetings[i].rank));
        if (peer.process >= 0) {
            throw Failure("processes " + std::to_string(peer.process) + " and " + std::to_string(processes[i]) +
                          " of the launcher are both " + NameRank(greetings[i].rank) + "; give each its own rank");
        }
        peer.process = processes[i];
        peer.tag = greetings[i].tag;
    }
    return std::make_unique<MpiTransport>(world, std::move(peers), rank, patience);
}

} // namespace atb_py::comm
