#include "comm/shared_memory_transport.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cstdio>
#include <ctime>

#include "comm/failure.h"

namespace atb_py::comm {
namespace {

static_assert(Segment::PACKET_BYTES >= SMALL_PACKET_BYTES);

/// A sleeper wakes this often to see whether its peer is still there.
constexpr timespec LIVENESS_PERIOD = {0, 20'000'000};

void Advance(Segment::Counter &counter, uint32_t value)
{
    counter.value = value;
    if (counter.hasSleeper != 0) {
        syscall(SYS_futex, &counter.value, FUTEX_WAKE, 1, nullptr, nullptr, 0);
    }
}

void SleepWhile(Segment::Counter &counter, uint32_t value)
{
    counter.hasSleeper = 1;
    syscall(SYS_futex, &counter.value, FUTEX_WAIT, value, &LIVENESS_PERIOD, nullptr, 0);
    counter.hasSleeper = 0;
}

class SharedMemoryTransport final : public Transport {
public:
    SharedMemoryTransport(std::shared_ptr<Segment> segment, int ownRank, const Patience &waits)
        : Transport(ownRank, segment->Size(), Segment::PACKET_BYTES, waits), segment_(std::move(segment)), sent_(size),
          received_(size)
    {
    }

    ~SharedMemoryTransport() override { Leave("its communicator was destroyed"); }

    void Exchange(const std::vector<Outgoing> &sends, std::vector<Incoming> &receives) override
    {
        for (const int peer : lent_) {
            Advance(From(peer).taken, received_[peer]);
        }
        lent_.clear();
        for (const Outgoing &packet : sends) {
            const int peer = packet.peer;
            Segment::Channel &channel = segment_->ChannelOf(rank, peer);
            Await(channel.taken, sent_[peer] - Segment::SLOTS, peer, receives);
            packet.CopyTo(segment_->Slot(rank, peer, sent_[peer]));
            Advance(channel.sent, ++sent_[peer]);
        }
        for (Incoming &packet : receives) {
            const int peer = packet.peer;
            Await(From(peer).sent, received_[peer], peer, receives);
            packet.data = segment_->Slot(peer, rank, received_[peer]++);
            if (packet.target == nullptr) {
                lent_.push_back(peer);
                continue;
            }
            packet.data = static_cast<uint8_t *>(std::memcpy(packet.target, packet.data, packet.bytes));
            Advance(From(peer).taken, received_[peer]);
        }
    }

    void Leave(const std::string &reason) override
    {
        Segment::Seat &seat = segment_->SeatOf(rank);
        // A forked child has a copy of this object, but not the seat.
        if (seat.process == getpid() && !seat.hasLeft) {
            std::snprintf(seat.reason, sizeof(seat.reason), "%s", reason.c_str());
            seat.hasLeft = true;
        }
    }

private:
    Segment::Channel &From(int peer) const { return segment_->ChannelOf(peer, rank); }

    /// Waits until `peer` moves the counter on from `value`.
    void Await(Segment::Counter &counter, uint32_t value, int peer, const std::vector<Incoming> &receives) const
    {
        if (counter.value != value) {
            return;
        }
        for (Wait wait(patience); counter.value == value;) {
            if (wait.Spin()) {
                continue;
            }
            SleepWhile(counter, value);
            if (counter.value == value) {
                CheckPeers(wait, counter, value, peer, receives);
            }
        }
    }

    void CheckPeers(Wait &wait, const Segment::Counter &counter, uint32_t value, int awaited,
                    const std::vector<Incoming> &receives) const
    {
        // A peer may do its part and go at once, so what it owes is looked at after its absence is.
        std::vector<int> late;
        const auto check = [&](int peer, const Segment::Counter &owed, uint32_t stillAt) {
            const std::string absence = AbsenceOf(peer);
            if (owed.value != stillAt) {
                return;
            }
            if (!absence.empty()) {
                throw Failure(absence);
            }
            late.push_back(peer);
        };
        check(awaited, counter, value);
        for (const Incoming &packet : receives) {
            if (packet.data == nullptr && packet.peer != awaited) {
                check(packet.peer, From(packet.peer).sent, received_[packet.peer]);
            }
        }
        if (!late.empty() && wait.IsOver()) {
            wait.GiveUp(NameRanks(late) + " did not answer");
        }
    }

    /// Empty if the peer is there.
    std::string AbsenceOf(int peer) const
    {
        const Segment::Seat &seat = segment_->SeatOf(peer);
        const bool alive = segment_->IsAlive(peer);
        if (seat.hasLeft) {
            return NameRank(peer) + " has left the group: " + seat.reason;
        }
        return alive ? "" : NameRank(peer) + " (process " + std::to_string(seat.process) + ") has ended";
    }

    std::shared_ptr<Segment> segment_;
    std::vector<uint32_t> sent_;
    std::vector<uint32_t> received_;
    std::vector<int> lent_; ///< The peers whose latest packets are still being read where they lie.
};

} // namespace

std::unique_ptr<Transport> MakeSharedMemoryTransport(std::shared_ptr<Segment> segment, int rank,
                                                     const Patience &patience)
{
    return std::make_unique<SharedMemoryTransport>(std::move(segment), rank, patience);
}

} // namespace atb_py::comm
