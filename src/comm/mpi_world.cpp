#include "comm/mpi_world.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>

#include "comm/failure.h"

namespace atb_py::comm {
namespace {

using namespace std::chrono_literals;

constexpr int GOODBYE_TAG = 0;
/// MPI keeps no order between tags, so a peer's last data may come a little after its goodbye.
constexpr Duration GOODBYE_GRACE = 250ms;
/// Before a failed process ends the job, it gives the others this long to report their own errors.
constexpr Duration FAILED_EXIT_PATIENCE = 2s;

MpiWorld *g_world = nullptr; // Never destroyed.

} // namespace

MpiWorld &MpiWorld::Get(const Launcher &launcher, const Patience &patience)
{
    static std::mutex starting;
    static auto &failure = *new std::string;
    const std::lock_guard lock(starting);
    if (g_world == nullptr) {
        g_world = new MpiWorld(launcher);
        try {
            g_world->Start(patience);
        } catch (const Failure &error) {
            failure = error.what();
            g_world->failed_ = true;
        }
    }
    return failure.empty() ? *g_world : throw Failure(failure);
}

std::vector<int> MpiWorld::Others() const
{
    std::vector<int> others;
    for (int process = 0; process < launcher_.size; ++process) {
        if (process != launcher_.rank) {
            others.push_back(process);
        }
    }
    return others;
}

void MpiWorld::Initialise(const Patience &patience)
{
    // MPI_Init_thread waits for every process without limit, so it gets a thread that can be left behind.
    constexpr int RUNNING = -1;
    const auto result = std::make_shared<std::atomic<int>>(RUNNING);
    std::thread([this, result] {
        int provided = 0;
        *result = mpi_.initThread(nullptr, nullptr, mpi_.threadMultiple, &provided);
    }).detach();
    for (Wait wait(patience); *result == RUNNING; wait.Nap()) {
        if (wait.IsOver()) {
            const std::string others = (launcher_.size > 2 ? "at least one of " : "") + NameRanks(Others());
            wait.GiveUp((launcher_.size == 0 ? "some process" : others) + " did not start MPI");
        }
    }
    mpi_.Check(*result);
    std::atexit([] { g_world->AtExit(); });
}

void MpiWorld::Start(const Patience &patience)
{
    int flag = 0;
    if (mpi_.finalized(&flag); flag != 0) {
        throw Failure("the program has finalised MPI");
    }
    if (mpi_.initialized(&flag); flag == 0) {
        Initialise(patience);
    }
    int size = 0;
    mpi_.Check(mpi_.commSize(mpi_.world, &size));
    // With another launcher's library, each process is a world of its own.
    const int fewest = std::max({launcher_.size, launcher_.rank + 1, launcher_.ranksOnThisHost});
    if (launcher_.size > 0 ? size != launcher_.size : size < fewest) {
        throw Failure(std::string(launcher_.name) + " started " + (launcher_.size > 0 ? "" : "at least ") +
                      std::to_string(fewest) + " processes, but MPI sees " + std::to_string(size) +
                      "; give the path of the launcher's own library in ATB_MPI_LIBRARY");
    }
    launcher_.size = size;

    std::vector<Message> copying(1);
    mpi_.Check(mpi_.commIdup(mpi_.world, &comm_, &copying[0].request));
    copying[0].pending = true;
    for (Wait wait(patience); !Poll(copying); wait.Nap()) {
        if (wait.IsOver()) {
            wait.GiveUp((size > 2 ? "at least one of " : "") + NameRanks(Others()) + " did not arrive");
        }
    }
    mpi_.Check(mpi_.commSetErrhandler(comm_, mpi_.errorsReturn));

    goodbyes_.resize(static_cast<size_t>(size));
    for (const int process : Others()) {
        Post(goodbyes_[process] = {process, process, GOODBYE_TAG, nullptr, nullptr, 0});
    }
    // MPI_Finalize begins by deleting this attribute, whoever calls it.
    const auto onFinalize = [](MpiLibrary::Handle, int, void *, void *) {
        g_world->SayGoodbye();
        return 0;
    };
    int key = 0;
    const auto neverCopy = +[](MpiLibrary::Handle, int, void *, void *, void *, int *copied) { return *copied = 0; };
    mpi_.Check(mpi_.commCreateKeyval(reinterpret_cast<void *>(neverCopy), onFinalize, &key, nullptr));
    mpi_.Check(mpi_.commSetAttr(mpi_.self, key, nullptr));
}

std::unique_lock<std::mutex> MpiWorld::Enter()
{
    std::unique_lock lock(mutex_);
    return ended_ ? throw Failure("the program has finalised MPI") : std::move(lock);
}

void MpiWorld::Post(Message &message)
{
    const auto count = static_cast<int>(message.bytes);
    mpi_.Check(
        message.source != nullptr
            ? mpi_.isend(message.source, count, mpi_.byte, message.process, message.tag, comm_, &message.request)
            : mpi_.irecv(message.target, count, mpi_.byte, message.process, message.tag, comm_, &message.request));
    message.pending = true;
}

bool MpiWorld::Poll(std::vector<Message> &messages)
{
    bool allDone = true;
    for (Message &message : messages) {
        if (message.pending) {
            int done = 0;
            const int code = mpi_.test(&message.request, &done, mpi_.ignoreStatus);
            message.pending = done == 0 && code == 0;
            try {
                mpi_.Check(code);
            } catch (const Failure &error) {
                throw Failure("in a transfer with " + NameRank(message.rank) + ", " + error.what());
            }
            allDone = allDone && done != 0;
        }
    }
    return allDone;
}

void MpiWorld::Transfer(std::vector<Message> &messages, const Patience &patience)
{
    try {
        {
            const auto lock = Enter();
            for (Message &message : messages) {
                Post(message);
            }
        }
        Wait wait(patience);
        do {
            if (const auto lock = Enter(); Poll(messages)) {
                return;
            }
        } while (wait.Spin());
        AwaitSlowly(wait, messages);
    } catch (const Failure &) {
        Abandon(messages);
        throw;
    }
}

void MpiWorld::AwaitSlowly(Wait &wait, std::vector<Message> &messages)
{
    // A transfer may take many steps, and each call of MPI makes only one.
    constexpr int POLLS_PER_NAP = 8;
    std::optional<Duration> goodbyeSeen;
    for (;; wait.Nap()) {
        std::vector<int> late;
        std::vector<int> ended;
        {
            const auto lock = Enter();
            for (int poll = 0; poll < POLLS_PER_NAP; ++poll) {
                if (Poll(messages)) {
                    return;
                }
            }
            Poll(goodbyes_);
            for (const Message &message : messages) {
                std::vector<int> &ranks = goodbyes_[message.process].pending ? late : ended;
                if (message.pending && std::count(ranks.begin(), ranks.end(), message.rank) == 0) {
                    ranks.push_back(message.rank);
                }
            }
        }
        goodbyeSeen = ended.empty() ? std::nullopt : std::optional(goodbyeSeen.value_or(wait.Elapsed()));
        if (goodbyeSeen && wait.Elapsed() > *goodbyeSeen + GOODBYE_GRACE) {
            throw Failure(NameRanks(ended) + (ended.size() == 1 ? " has ended" : " have ended"));
        }
        if (!goodbyeSeen && wait.IsOver()) {
            wait.GiveUp(NameRanks(late) + " did not answer");
        }
    }
}

void MpiWorld::Abandon(std::vector<Message> &messages)
{
    const std::lock_guard lock(mutex_);
    failed_ = true;
    for (Message &message : messages) {
        if (message.pending && message.source == nullptr && !ended_) {
            int done = 0;
            mpi_.cancel(&message.request);
            mpi_.test(&message.request, &done, mpi_.ignoreStatus);
        }
    }
}

void MpiWorld::SayGoodbye()
{
    const std::lock_guard lock(mutex_);
    if (std::exchange(ended_, true) || goodbyes_.empty()) {
        return;
    }
    try {
        std::vector<Message> own;
        for (const int process : Others()) {
            Post(own.emplace_back(Message{process, process, GOODBYE_TAG, this, nullptr, 0}));
        }
        // MPI_Finalize would wait for the others too, but not asleep.
        const Wait wait({});
        while (!(Poll(own) && Poll(goodbyes_)) && !(failed_ && wait.Elapsed() > FAILED_EXIT_PATIENCE)) {
            wait.Nap();
        }
    } catch (const Failure &) {
        failed_ = true;
    }
}

void MpiWorld::AtExit()
{
    int finalized = 0;
    if (getpid() != process_ || (mpi_.finalized(&finalized), finalized != 0)) {
        return;
    }
    SayGoodbye();
    // After a failure MPI_Finalize could wait for ever. Without it the launcher ends the job.
    if (!failed_) {
        mpi_.finalize();
    }
}

} // namespace atb_py::comm
