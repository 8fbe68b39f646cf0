#include "comm/room.h"

#include <cstddef>
#include <cstdio>
#include <optional>

#include "comm/failure.h"

namespace atb_py::comm {
namespace {

/// Changes with Segment's layout and with the packets' headers, so that different releases do not meet.
constexpr int PROTOCOL_VERSION = 2;

bool IsSameUser(const Descriptor &connection)
{
    ucred peer{};
    socklen_t length = sizeof(peer);
    return getsockopt(connection.Number(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

/// A message of one byte that carries a file descriptor.
struct FileMessage {
    FileMessage()
    {
        header.msg_iov = &part;
        header.msg_iovlen = 1;
        header.msg_control = control;
        header.msg_controllen = sizeof(control);
    }

    char byte = 0;
    iovec part{&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr header{};
};

void SendFile(const Descriptor &connection, int file)
{
    FileMessage message;
    cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(file));
    std::memcpy(CMSG_DATA(rights), &file, sizeof(file));
    sendmsg(connection.Number(), &message.header, MSG_NOSIGNAL); // A guest that gets nothing asks again.
}

/// Nothing while the answer is pending; a closed descriptor if none will come.
std::optional<Descriptor> ReceiveFile(const Descriptor &connection)
{
    FileMessage message;
    const ssize_t bytes = recvmsg(connection.Number(), &message.header, MSG_CMSG_CLOEXEC);
    if (bytes < 0 && errno == EAGAIN) {
        return std::nullopt;
    }
    int file = -1;
    if (const cmsghdr *rights = bytes > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr) {
        std::memcpy(&file, CMSG_DATA(rights), sizeof(file));
    }
    return Descriptor(file);
}

} // namespace

Room::Room(const std::string &name, int rank, int size, IsSettled isSettled)
    : rank_(rank), size_(size), isSettled_(std::move(isSettled))
{
    address_.sun_family = AF_UNIX;
    const int length = std::snprintf(address_.sun_path + 1, sizeof(address_.sun_path) - 1, "atb_py-%d-%u-%zx",
                                     PROTOCOL_VERSION, geteuid(), std::hash<std::string>()(name));
    addressBytes_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + static_cast<size_t>(length));
}

std::shared_ptr<Segment> Room::Poll()
{
    if (segment_ && !segment_->IsAlive(segment_->Host()) && segment_->Disputed().empty()) {
        Leave();
    }
    if (!segment_ && !isDisputed) {
        Enter();
    }
    if (!segment_) {
        return nullptr;
    }
    seen |= segment_->Seated() | uint64_t{1} << segment_->Host();
    if (listener_.IsOpen()) {
        AdmitGuests();
        if ((!segment_->LacksOnly(rank_) && segment_->Disputed().empty()) || !isSettled_(*segment_)) {
            return nullptr;
        }
        if (segment_->Disputed().empty()) {
            segment_->TakeLastSeat(rank_);
        }
    }
    if (segment_->IsComplete()) {
        return segment_;
    }
    conflict = segment_->Disputed();
    if (!conflict.empty()) {
        isDisputed = true;
        Leave();
    }
    return nullptr;
}

bool Room::HasCompany() const
{
    return segment_ && (segment_->Host() != rank_ || (segment_->Seated() & ~(uint64_t{1} << rank_)) != 0);
}

void Room::Enter()
{
    if (!connection_.IsOpen()) {
        Descriptor socket(CheckSystem(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
        const auto *address = reinterpret_cast<const sockaddr *>(&address_);
        if (isSettled_) {
            if (bind(socket.Number(), address, addressBytes_) == 0) {
                CheckSystem(listen(socket.Number(), Segment::MAX_RANKS), "listen");
                listener_ = std::move(socket);
                segment_ = std::make_shared<Segment>(size_, rank_);
                segment_->ReserveSeat(rank_);
                conflict.clear();
                return;
            }
            CheckSystem(errno == EADDRINUSE ? 0 : -1, "bind");
        }
        if (connect(socket.Number(), address, addressBytes_) != 0) {
            return;
        }
        if (!IsSameUser(socket)) {
            throw Failure("another user holds the group's meeting place; choose another commDomain");
        }
        connection_ = std::move(socket);
    }
    if (std::optional<Descriptor> file = ReceiveFile(connection_)) {
        connection_ = Descriptor();
        if (file->IsOpen()) {
            Sit(std::make_shared<Segment>(std::move(*file)));
        }
    }
}

void Room::Sit(std::shared_ptr<Segment> segment)
{
    if (segment->IsComplete()) {
        return; // An earlier group of this name, whose host is about to close the door.
    }
    if (segment->Size() != size_) {
        conflict = NameRank(segment->Host()) + " has a rankSize of " + std::to_string(segment->Size()) + ", but " +
                   NameRank(rank_) + " has " + std::to_string(size_);
        return;
    }
    if (segment->ReserveSeat(rank_)) {
        segment->TakeSeat(rank_);
        conflict.clear();
        segment_ = std::move(segment);
        return;
    }
    // Nobody can tell which of the two belongs with the others.
    conflict = "process " + std::to_string(segment->SeatOf(rank_).process) + " is " + NameRank(rank_) +
               " already, and process " + std::to_string(getpid()) + " came as it too; give each rank its own " +
               "number, each group its own commDomain, and each job its own ATB_SHARE_MEMORY_NAME_SUFFIX";
    isDisputed = true;
    segment->Dispute(conflict);
}

void Room::AdmitGuests() const
{
    while (true) {
        const Descriptor guest(accept4(listener_.Number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!guest.IsOpen()) {
            return;
        }
        if (IsSameUser(guest)) {
            SendFile(guest, segment_->File());
        }
    }
}

void Room::Leave()
{
    listener_ = Descriptor();
    if (segment_ && segment_->GiveUpSeat(rank_)) {
        segment_.reset();
    }
}

} // namespace atb_py::comm
