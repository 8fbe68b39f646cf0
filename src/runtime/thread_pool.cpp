#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/internal/settings.h"
#include "runtime/internal/waiting.h"

namespace atb_py::runtime {
namespace {

using LoopBody = void (*)(const void *state, size_t index);

/// Long enough to bridge the serial stretches between the loops of one model step.
constexpr int64_t POOL_SPIN = 500 * MICROSECOND;
constexpr size_t CACHE_LINE = 64;

/// Runs one loop at a time. Workers join a loop through a gate that the caller shuts once the indices are handed out,
/// so a worker that is asleep or descheduled holds nobody up.
///
/// Each thread starts on a share of consecutive indices, and then helps with the others. So it streams through memory,
/// and meets in each loop the data that the last one left in its cache.
class Pool {
public:
    /// False, with nothing done, if another loop has the pool.
    bool TryRun(size_t count, LoopBody body, const void *state)
    {
        if (busy_.exchange(true, std::memory_order_acquire)) {
            return false;
        }
        const auto helpers = static_cast<uint32_t>(std::min<size_t>(count, ThreadCount()) - 1);
        while (workers_ < helpers && StartBackgroundThread("atb-pool", [this, seat = workers_ + 1] { Serve(seat); })) {
            ++workers_;
        }
        body_ = body;
        state_ = state;
        shareCount_ = std::min(helpers + 1, MAX_SHARES);
        for (uint32_t i = 0; i < shareCount_; ++i) {
            shares_[i].taken.store(0, std::memory_order_relaxed);
            shares_[i].begin = count * i / shareCount_;
            shares_[i].end = count * (i + 1) / shareCount_;
        }
        errorIndex_.store(SIZE_MAX, std::memory_order_relaxed);
        gate_.store(OPEN, std::memory_order_release);
        opened_.Notify(static_cast<int>(helpers));

        TakeIndices(0);
        ShutGateAndWait();

        const std::exception_ptr error = std::exchange(error_, nullptr);
        busy_.store(false, std::memory_order_release);
        if (error) {
            std::rethrow_exception(error);
        }
        return true;
    }

private:
    /// The gate's other bits count the workers inside.
    static constexpr uint32_t OPEN = 1U << 31;

    /// Every thread visits every share, so further threads double up.
    static constexpr uint32_t MAX_SHARES = 16;

    struct alignas(CACHE_LINE) Share {
        /// Its own thread takes from the front and helpers from the back, so that each works on one stretch.
        std::optional<size_t> Take(bool isOwn)
        {
            const uint64_t before = taken.fetch_add(isOwn ? 1 : uint64_t{1} << 32);
            const size_t front = before & UINT32_MAX, back = before >> 32;
            if (front + back >= end - begin) {
                return std::nullopt;
            }
            return isOwn ? begin + front : end - 1 - back;
        }

        std::atomic<uint64_t> taken{0};
        size_t begin = 0;
        size_t end = 0;
    };

    void Serve(uint32_t seat)
    {
        for (;;) {
            const uint32_t seen = opened_.Epoch();
            if (Enter()) {
                TakeIndices(seat);
                if (--gate_ == 0) {
                    emptied_.Notify();
                }
            }
            opened_.Wait(seen, POOL_SPIN);
        }
    }

    bool Enter()
    {
        uint32_t gate = gate_.load();
        while ((gate & OPEN) != 0) {
            if (gate_.compare_exchange_weak(gate, gate + 1)) {
                return true;
            }
        }
        return false;
    }

    void ShutGateAndWait()
    {
        gate_ &= ~OPEN;
        for (uint32_t seen = emptied_.Epoch(); gate_ != 0; seen = emptied_.Epoch()) {
            emptied_.Wait(seen, POOL_SPIN);
        }
    }

    void TakeIndices(uint32_t seat)
    {
        const LoopBody body = body_;
        const void *state = state_;
        for (uint32_t i = 0; i < shareCount_; ++i) {
            Share &share = shares_[(seat + i) % shareCount_];
            while (const std::optional<size_t> index = share.Take(i == 0)) {
                try {
                    // Indices below a failure still run, so that timing cannot change which error wins.
                    if (*index < errorIndex_) {
                        body(state, *index);
                    }
                } catch (...) {
                    KeepError(*index);
                }
            }
        }
    }

    void KeepError(size_t index)
    {
        const std::lock_guard lock(errorLock_);
        if (index < errorIndex_) {
            error_ = std::current_exception();
            errorIndex_ = index;
        }
    }

    // One cache line brings a worker all that it needs to start.
    alignas(CACHE_LINE) Signal opened_;
    std::atomic<uint32_t> gate_{0};
    uint32_t shareCount_ = 0;
    std::atomic<size_t> errorIndex_{SIZE_MAX};
    LoopBody body_ = nullptr;
    const void *state_ = nullptr;

    Share shares_[MAX_SHARES];
    alignas(CACHE_LINE) Signal emptied_;

    alignas(CACHE_LINE) std::atomic<bool> busy_{false};
    uint32_t workers_ = 0;
    SpinLock errorLock_;
    std::exception_ptr error_;
};

/// Never destroyed. A forked child abandons its parent's pool, whatever state that was in.
Pool *g_pool = [] {
    pthread_atfork(nullptr, nullptr, [] { g_pool = new Pool; });
    return new Pool;
}();

} // namespace

uint32_t ThreadCount() { return GetSettings().threads; }

void ParallelFor(size_t count, LoopBody body, const void *state)
{
    if (count > 1 && count <= INT32_MAX && ThreadCount() > 1 && g_pool->TryRun(count, body, state)) {
        return;
    }
    for (size_t index = 0; index < count; ++index) {
        body(state, index);
    }
}

} // namespace atb_py::runtime
