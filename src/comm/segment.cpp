#include "comm/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>

#include "comm/failure.h"

namespace atb_py::comm {
namespace {

/// A seated rank locks one byte of the file. The kernel drops the lock as the process dies, and no child inherits it.
struct flock SeatLock(int rank, short type)
{
    struct flock lock = {};
    lock.l_type = type;
    lock.l_whence = SEEK_SET;
    lock.l_start = rank;
    lock.l_len = 1;
    return lock;
}

} // namespace

Segment::Segment(int size, int host) : file_(CheckSystem(memfd_create(FILE_NAME, MFD_CLOEXEC), "memfd_create"))
{
    const size_t bytes = SlotsOffset(size) + static_cast<size_t>(size * size) * SLOTS * PACKET_BYTES;
    CheckSystem(fchmod(File(), S_IRUSR | S_IWUSR), "fchmod");
    CheckSystem(ftruncate(File(), static_cast<off_t>(bytes)), "ftruncate");
    Map(bytes);
    header_->size = size;
    header_->host = host;
}

Segment::Segment(Descriptor file) : file_(std::move(file))
{
    struct stat status = {};
    CheckSystem(fstat(File(), &status), "fstat");
    Map(static_cast<size_t>(status.st_size));
}

Segment::~Segment() { munmap(header_, bytes_); }

void Segment::Map(size_t bytes)
{
    void *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, File(), 0);
    CheckSystem(address == MAP_FAILED ? -1 : 0, "mmap");
    header_ = static_cast<Header *>(address);
    bytes_ = bytes;
}

bool Segment::ReserveSeat(int rank)
{
    pid_t nobody = 0;
    if (!SeatOf(rank).process.compare_exchange_strong(nobody, getpid())) {
        return false;
    }
    const struct flock lock = SeatLock(rank, F_WRLCK);
    CheckSystem(fcntl(File(), F_SETLK, &lock), "fcntl");
    return true;
}

void Segment::TakeSeat(int rank) { header_->seated |= uint64_t{1} << rank; }

void Segment::TakeLastSeat(int rank)
{
    uint64_t others = AllBut(rank);
    header_->seated.compare_exchange_strong(others, All());
}

void Segment::Dispute(const std::string &reason)
{
    if (!header_->disputeClaimed.exchange(true)) {
        std::snprintf(header_->dispute, sizeof(header_->dispute), "%s", reason.c_str());
        header_->disputeWritten = true;
    }
}

std::string Segment::Disputed() const { return header_->disputeWritten ? header_->dispute : ""; }

bool Segment::GiveUpSeat(int rank)
{
    for (uint64_t seated = Seated(); !IsComplete();) {
        if (header_->seated.compare_exchange_strong(seated, seated & ~(uint64_t{1} << rank))) {
            const struct flock lock = SeatLock(rank, F_UNLCK);
            fcntl(File(), F_SETLK, &lock);
            SeatOf(rank).process = 0;
            return true;
        }
    }
    return false;
}

bool Segment::IsAlive(int rank) const
{
    // A process does not see its own locks.
    struct flock lock = SeatLock(rank, F_WRLCK);
    return SeatOf(rank).process == getpid() || fcntl(File(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

size_t Segment::SlotsOffset(int size)
{
    const size_t end = sizeof(Header) + static_cast<size_t>(size * size) * sizeof(Channel);
    return (end + alignof(Header) - 1) / alignof(Header) * alignof(Header);
}

Segment::Channel &Segment::ChannelOf(int from, int to) const
{
    return reinterpret_cast<Channel *>(header_ + 1)[from * Size() + to];
}

uint8_t *Segment::Slot(int from, int to, uint32_t packet) const
{
    const size_t index = static_cast<size_t>(from * Size() + to) * SLOTS + packet % SLOTS;
    return reinterpret_cast<uint8_t *>(header_) + SlotsOffset(Size()) + index * PACKET_BYTES;
}

} // namespace atb_py::comm
