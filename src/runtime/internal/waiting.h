// Locks and signals whose whole state is a word or two, so that a forked child can simply reset them.
#pragma once

#include <atomic>
#include <climits>
#include <cstdint>
#include <functional>

namespace atb_py::runtime {

constexpr int64_t MICROSECOND = 1000;
constexpr int64_t MILLISECOND = 1000 * MICROSECOND;
constexpr int64_t SECOND = 1000 * MILLISECOND;
constexpr int64_t NEVER = INT64_MAX;

/// Nanoseconds on CLOCK_MONOTONIC.
int64_t Now();

/// For short critical sections. It costs one atomic instruction where a mutex costs two.
class SpinLock {
public:
    void lock()
    {
        if (held_.exchange(true, std::memory_order_acquire)) {
            LockContended();
        }
    }
    void unlock() { held_.store(false, std::memory_order_release); }

private:
    void LockContended();

    std::atomic<bool> held_{false};
};

/// A waiter reads the epoch, tests its condition, and then waits for the epoch to move on.
class Signal {
public:
    uint32_t Epoch() const { return epoch_.load(); }

    /// Releases all who spin, and at most `sleepers` of those who sleep.
    void Notify(int sleepers = INT_MAX);

    /// Spins for `spinTime` and then sleeps, until the epoch is no longer `seen` or `deadline` has come.
    void Wait(uint32_t seen, int64_t spinTime, int64_t deadline = NEVER);

    /// For a forked child, which has none of its parent's threads.
    void ForgetSleepers() { sleepers_ = 0; }

private:
    std::atomic<uint32_t> epoch_{0};
    std::atomic<uint32_t> sleepers_{0};
};

/// A spin this short never yields: on a crowded machine a yield can cost a whole time slice.
constexpr int64_t BRIEF_SPIN = 30 * MICROSECOND;

/// Starts a detached thread that leaves asynchronous signals to the program's own threads. False if none can be had.
bool StartBackgroundThread(const char *name, std::function<void()> body);

} // namespace atb_py::runtime
