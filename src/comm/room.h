// A place for ranks to meet: a socket in the abstract namespace, which leaves nothing behind. One of them is the host.
// It makes the segment, hands it to each guest that belongs to the same user, and takes its own seat last.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <functional>
#include <memory>
#include <string>

#include "comm/segment.h"

namespace atb_py::comm {

class Room {
public:
    /// The host asks this, again and again, once all are there or the group is disputed. False puts the outcome off.
    using IsSettled = std::function<bool(Segment &)>;

    /// The first to come with an `isSettled` is the host. Those without one wait for it.
    Room(const std::string &name, int rank, int size, IsSettled isSettled);
    Room(const Room &) = delete;
    Room &operator=(const Room &) = delete;
    ~Room() { Leave(); }

    /// Does what can be done without waiting, and returns the segment once every rank has its seat.
    std::shared_ptr<Segment> Poll();

    bool HasCompany() const;

    uint64_t seen = 0;       ///< The ranks that were here at some time.
    std::string conflict;    ///< Why this rank has no seat.
    bool isDisputed = false; ///< The conflict is final: those who came may be of different jobs.

private:
    void Enter();
    void Sit(std::shared_ptr<Segment> segment);
    void AdmitGuests() const;
    void Leave();

    int rank_;
    int size_;
    IsSettled isSettled_;
    sockaddr_un address_{};
    socklen_t addressBytes_ = 0;
    Descriptor listener_;
    Descriptor connection_;
    std::shared_ptr<Segment> segment_;
};

} // namespace atb_py::comm
