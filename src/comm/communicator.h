// One rank's handle on a group. Its collectives run one at a time, in the order in which they were issued.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "comm/algorithms.h"

namespace atb_py::comm {

class Communicator {
public:
    Communicator(std::string groupName, std::unique_ptr<Transport> transport);

    int Rank() const { return transport_->rank; }
    int Size() const { return transport_->size; }

    const std::string name;
    std::atomic<bool> destroyed{false}; ///< Its handle is dead. What was issued before still runs.

private:
    friend class Turn;

    uint64_t Issue();
    void Run(uint64_t ticket, const Collective &call, const uint8_t *input, uint8_t *output);
    void AwaitTurn(uint64_t ticket);
    /// `skipped` is the call if it did not run.
    void Retire(uint64_t ticket, std::shared_ptr<const Collective> skipped);
    bool IsInherited() const;

    const std::unique_ptr<Transport> transport_;
    const unsigned forksAtBirth_;

    // These belong to whoever has the turn.
    Algorithms algorithms_;
    std::string failure_;

    std::atomic<uint64_t> issued_{0};
    std::mutex mutex_;
    std::condition_variable turnPassed_;
    uint64_t serving_ = 0;
    std::map<uint64_t, std::shared_ptr<const Collective>> skippedAhead_;
};

/// A place in a communicator's order. Streams race with each other, so without it two ranks could pair different calls.
class __attribute__((visibility("default"))) Turn {
public:
    Turn(std::shared_ptr<Communicator> communicator, std::shared_ptr<const Collective> call);
    Turn(const Turn &) = delete;
    Turn &operator=(const Turn &) = delete;
    ~Turn();

    /// Waits for the earlier turns and runs the call. At most once.
    void Run(const uint8_t *input, uint8_t *output);

private:
    const std::shared_ptr<Communicator> communicator_;
    const std::shared_ptr<const Collective> call_;
    const uint64_t ticket_;
    bool taken_ = false;
};

} // namespace atb_py::comm
