#include "comm/meeting.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <fstream>
#include <optional>

#include "comm/failure.h"
#include "comm/shared_memory_transport.h"

namespace atb_py::comm {
namespace {

/// Changes with Segment's layout and with the packets' headers, so that different releases do not meet.
constexpr int PROTOCOL_VERSION = 1;

/// Remembered, since getppid() names some other process once the parent has ended.
pid_t g_parent = [] {
    static pid_t forking = 0;
    pthread_atfork([] { forking = getpid(); }, nullptr, [] { g_parent = forking; });
    return getppid();
}();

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

/// A place to meet: a socket in the abstract namespace, which leaves nothing behind. The first rank to come is the
/// host. It makes the segment and hands it to each later one that belongs to the same user.
class Room {
public:
    Room(const std::string &name, int rank, int size) : rank_(rank), size_(size)
    {
        address_.sun_family = AF_UNIX;
        const int length = std::snprintf(address_.sun_path + 1, sizeof(address_.sun_path) - 1, "atb_py-%d-%u-%zx",
                                         PROTOCOL_VERSION, geteuid(), std::hash<std::string>()(name));
        addressBytes_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + static_cast<size_t>(length));
    }

    ~Room() { Leave(); }

    /// Does what can be done without waiting, and returns the segment once every rank has its seat.
    std::shared_ptr<Segment> Poll()
    {
        if (segment_ && !segment_->IsAlive(segment_->Host())) {
            Leave();
        }
        if (!segment_) {
            Enter();
        }
        if (!segment_) {
            return nullptr;
        }
        AdmitGuests();
        seen |= segment_->Seated();
        return segment_->IsComplete() ? segment_ : nullptr;
    }

    bool HasCompany() const { return segment_ && segment_->Seated() != uint64_t{1} << rank_; }

    uint64_t seen = 0;    ///< The ranks that were here at some time.
    std::string conflict; ///< Why this rank got no seat.

private:
    void Enter()
    {
        if (!connection_.IsOpen()) {
            Descriptor socket(CheckSystem(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
            const auto *address = reinterpret_cast<const sockaddr *>(&address_);
            if (bind(socket.Number(), address, addressBytes_) == 0) {
                CheckSystem(listen(socket.Number(), Segment::MAX_RANKS), "listen");
                listener_ = std::move(socket);
                return Sit(std::make_shared<Segment>(size_, rank_));
            }
            CheckSystem(errno == EADDRINUSE ? 0 : -1, "bind");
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

    void Sit(std::shared_ptr<Segment> segment)
    {
        if (segment->IsComplete()) {
            return; // An earlier group of this name, whose host is about to close the door.
        }
        if (segment->Size() != size_) {
            conflict = NameRank(segment->Host()) + " has a rankSize of " + std::to_string(segment->Size()) + ", but " +
                       NameRank(rank_) + " has " + std::to_string(size_);
        } else if (!segment->TakeSeat(rank_)) {
            conflict = "process " + std::to_string(segment->SeatOf(rank_).process) + " is " + NameRank(rank_) +
                       " already; give each rank its own number, and each group its own commDomain";
        } else {
            conflict.clear();
            segment_ = std::move(segment);
        }
    }

    void AdmitGuests() const
    {
        while (listener_.IsOpen()) {
            const Descriptor guest(accept4(listener_.Number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
            if (!guest.IsOpen()) {
                return;
            }
            // Once all are seated, a guest is here for the next group of this name.
            if (IsSameUser(guest) && !segment_->IsComplete()) {
                SendFile(guest, segment_->File());
            }
        }
    }

    void Leave()
    {
        listener_ = Descriptor();
        if (segment_ && segment_->GiveUpSeat(rank_)) {
            segment_.reset();
        }
    }

    int rank_;
    int size_;
    sockaddr_un address_{};
    socklen_t addressBytes_ = 0;
    Descriptor listener_;
    Descriptor connection_;
    std::shared_ptr<Segment> segment_;
};

/// Containers that share a network namespace number their processes independently. Services share a parent, but not
/// a cgroup.
std::string NameProcess(pid_t process)
{
    struct stat space = {};
    stat("/proc/self/ns/pid", &space);
    std::string cgroup;
    std::getline(std::ifstream("/proc/self/cgroup"), cgroup, '\0');
    return "process " + std::to_string(process) + " of " + std::to_string(space.st_ino) + " in " + cgroup;
}

/// Whether the other ranks may well be this process's own threads or children, rather than its siblings.
bool MayHeadTheJob()
{
    siginfo_t child{};
    return syscall(SYS_gettid) != getpid() || waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::vector<int> AbsentRanks(uint64_t seen, int rank, int size)
{
    std::vector<int> absent;
    std::vector<int> others;
    for (int other = 0; other < size; ++other) {
        if (other != rank) {
            ((seen >> other & 1) == 0 ? absent : others).push_back(other);
        }
    }
    return absent.empty() ? others : absent;
}

} // namespace

std::unique_ptr<Transport> MeetOnThisHost(const std::string &key, int rank, int size, bool threadsOnly)
{
    using namespace std::chrono_literals;
    if (size > Segment::MAX_RANKS) {
        throw Failure("a group of " + std::to_string(size) + " ranks needs mpiexec; shared memory joins at most " +
                      std::to_string(Segment::MAX_RANKS));
    }
    const Patience patience = Patience::For(size);
    const std::string suffix = threadsOnly ? "" : Environment("ATB_SHARE_MEMORY_NAME_SUFFIX");
    Room own((suffix.empty() ? NameProcess(getpid()) : "job " + suffix + '\0') + key, rank, size);

    // Siblings meet in their parent's room. One who may head a job goes there late, and only while nobody has come to
    // its own, or two jobs that one script started could mix.
    const bool mayHaveSiblings = !threadsOnly && suffix.empty();
    const Duration delay = MayHeadTheJob() ? std::min<Duration>(1s, patience.timeout / 2) : 0s;
    std::optional<Room> parents;

    for (Wait wait(patience);; wait.Nap()) {
        std::shared_ptr<Segment> segment = size > 1 ? own.Poll() : std::make_shared<Segment>(1, 0);
        if (!own.conflict.empty()) {
            throw Failure(own.conflict);
        }
        if (!segment && mayHaveSiblings && !parents && !own.HasCompany() && wait.Elapsed() >= delay) {
            parents.emplace(NameProcess(g_parent) + key, rank, size);
        }
        if (!segment && parents) {
            segment = parents->Poll();
        }
        if (segment) {
            return MakeSharedMemoryTransport(std::move(segment), rank, patience);
        }
        if (!wait.IsOver()) {
            continue;
        }
        if (parents && !parents->conflict.empty()) {
            throw Failure(parents->conflict);
        }
        wait.GiveUp(NameRanks(AbsentRanks(own.seen | (parents ? parents->seen : 0), rank, size)) + " did not arrive",
                    mayHaveSiblings ? "ranks need the same backend, commDomain and rankSize, and either one parent "
                                      "process or the same ATB_SHARE_MEMORY_NAME_SUFFIX"
                                    : "ranks need the same backend, commDomain and rankSize");
    }
}

} // namespace atb_py::comm
