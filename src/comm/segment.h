// The memory that the ranks of one host share. It has no name, so it goes when its last user does, however that ends.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

namespace atb_py::comm {

class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor &&other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor &operator=(Descriptor &&other) noexcept
    {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor()
    {
        if (IsOpen()) {
            close(number_);
        }
    }

    bool IsOpen() const { return number_ >= 0; }
    int Number() const { return number_; }

private:
    int number_;
};

/// Only the pages that packets have touched take memory.
class Segment {
public:
    static constexpr const char *FILE_NAME = "atb_py-ranks"; ///< As /proc shows it.
    static constexpr int MAX_RANKS = 64;
    static constexpr size_t PACKET_BYTES = 128 << 10;
    static constexpr uint32_t SLOTS = 2;

    /// One rank advances it, and one other waits for that.
    struct alignas(128) Counter {
        std::atomic<uint32_t> value;
        std::atomic<uint32_t> hasSleeper;
    };

    /// The packets from one rank to another.
    struct Channel {
        Counter sent;
        Counter taken;
    };

    struct Seat {
        std::atomic<pid_t> process;
        std::atomic<bool> hasLeft;
        char reason[400]; ///< Why, once it has left.
    };

    /// Makes a new segment, which `host` will hand to the other ranks.
    Segment(int size, int host);
    /// Maps a segment that another rank made.
    explicit Segment(Descriptor file);
    Segment(const Segment &) = delete;
    Segment &operator=(const Segment &) = delete;
    ~Segment();

    int File() const { return file_.Number(); }
    int Size() const { return header_->size; }
    int Host() const { return header_->host; }

    /// False if another has the seat.
    bool ReserveSeat(int rank);
    /// Takes the seat that was reserved.
    void TakeSeat(int rank);
    /// As TakeSeat, but only if that completes the group.
    void TakeLastSeat(int rank);
    bool LacksOnly(int rank) const { return Seated() == AllBut(rank); }
    /// False, with the seat kept, if the group is complete.
    bool GiveUpSeat(int rank);
    /// Bit r is set if rank r has its seat.
    uint64_t Seated() const { return header_->seated; }
    bool IsComplete() const { return Seated() == All(); }
    /// Whether the rank's process still runs.
    bool IsAlive(int rank) const;

    /// Records why those who came may be of different jobs. The first reason stays.
    void Dispute(const std::string &reason);
    /// That reason, or "".
    std::string Disputed() const;

    Seat &SeatOf(int rank) const { return header_->seats[rank]; }
    Channel &ChannelOf(int from, int to) const;
    uint8_t *Slot(int from, int to, uint32_t packet) const;

private:
    struct alignas(4096) Header {
        int size;
        int host;
        std::atomic<uint64_t> seated;
        std::atomic<bool> disputeClaimed;
        std::atomic<bool> disputeWritten;
        char dispute[400];
        Seat seats[MAX_RANKS];
    };

    uint64_t All() const { return ~uint64_t{0} >> (MAX_RANKS - Size()); }
    uint64_t AllBut(int rank) const { return All() & ~(uint64_t{1} << rank); }
    static size_t SlotsOffset(int size);
    void Map(size_t bytes);

    Descriptor file_;
    Header *header_ = nullptr;
    size_t bytes_ = 0;
};

} // namespace atb_py::comm
