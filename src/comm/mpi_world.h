// The processes that the launcher started: MPI's start and end, and messages that are waited for with a time limit.
#pragma once

#include <unistd.h>

#include <mutex>
#include <vector>

#include "comm/mpi_library.h"
#include "comm/waiting.h"

namespace atb_py::comm {

class MpiWorld {
public:
    struct Message {
        int process; ///< The peer, by the launcher's numbering.
        int rank;    ///< The peer, as an error should name it.
        int tag;
        const void *source; ///< Null to receive.
        void *target;
        size_t bytes;
        MpiLibrary::Handle request = 0;
        bool pending = false;
    };

    /// Starts MPI, unless the program has. Every process must come here once.
    static MpiWorld &Get(const Launcher &launcher, const Patience &patience);

    int Size() const { return launcher_.size; }

    /// Sends and receives all of `messages`. After a failure, MPI may still hold their buffers.
    void Transfer(std::vector<Message> &messages, const Patience &patience);

private:
    explicit MpiWorld(const Launcher &launcher) : launcher_(launcher), mpi_(launcher) {}

    void Start(const Patience &patience);
    void Initialise(const Patience &patience);
    std::unique_lock<std::mutex> Enter();
    void Post(Message &message);
    /// Tests each message, and says whether all are done.
    bool Poll(std::vector<Message> &messages);
    void AwaitSlowly(Wait &wait, std::vector<Message> &messages);
    void Abandon(std::vector<Message> &messages);
    void SayGoodbye();
    void AtExit();
    std::vector<int> Others() const;

    Launcher launcher_;
    const pid_t process_ = getpid(); ///< A forked child inherits the exit handler, but not MPI.
    const MpiLibrary mpi_;
    MpiLibrary::Handle comm_ = 0;   ///< Our own copy of MPI_COMM_WORLD, so that the program's messages stay apart.
    std::mutex mutex_;              ///< Held for each call of MPI, and never while waiting.
    std::vector<Message> goodbyes_; ///< By process: the receive that completes when it ends.
    bool failed_ = false;
    bool ended_ = false;
};

/// Tag 0 is for goodbyes.
constexpr int FIRST_FREE_TAG = 1;

} // namespace atb_py::comm
