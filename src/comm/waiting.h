// How a rank waits for others: it spins, then yields, then sleeps, and in the end gives up.
#pragma once

#include <chrono>
#include <string>

namespace atb_py::comm {

using Duration = std::chrono::nanoseconds;

struct Patience {
    /// Reads ATB_COMM_TIMEOUT.
    static Patience For(int ranksOnThisHost);

    Duration timeout{};
    bool crowded = false; ///< There are more ranks than CPUs, so a spin may keep the awaited rank from running.
};

class Wait {
public:
    explicit Wait(const Patience &patience) : patience_(patience), start_(std::chrono::steady_clock::now()) {}

    /// Lets a moment pass without sleeping. False, with nothing done, once it is time to sleep.
    bool Spin() const;
    /// Sleeps for a small share of the time waited so far, for those whom nobody will wake.
    void Nap() const;

    Duration Elapsed() const { return std::chrono::steady_clock::now() - start_; }
    /// True after the timeout, and when the user has interrupted this thread.
    bool IsOver();
    /// Throws for a wait that is over. `missing` is such as "rank 1 did not arrive".
    [[noreturn]] void GiveUp(const std::string &missing, const std::string &advice = "") const;

private:
    Patience patience_;
    std::chrono::steady_clock::time_point start_;
    Duration nextInterruptCheck_{};
    bool interrupted_ = false;
};

/// `check` is asked now and then during a long wait, on the waiting thread. If it says true, the wait fails.
__attribute__((visibility("default"))) void SetInterruptCheck(bool (*check)());

} // namespace atb_py::comm
