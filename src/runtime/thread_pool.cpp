#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <mutex>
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
class Pool {
public:
    /// False, with nothing done, if another loop has the pool.
    bool TryRun(size_t count, LoopBody body, const void *state)
    {
        if (busy_.exchange(true, std::memory_order_acquire)) {
            return false;
        }
        const auto helpers = static_cast<uint32_t>(std::min<size_t>(count, ThreadCount()) - 1);
        while (workers_ < helpers && StartBackgroundThread("atb-pool", [this] { Serve(); })) {
            ++workers_;
        }
        count_ = count;
        body_ = body;
        state_ = state;
        next_.store(0, std::memory_order_relaxed);
        gate_.store(OPEN, std::memory_order_release);
        opened_.Notify(static_cast<int>(helpers));

        TakeIndices();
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

    void Serve()
    {
        for (;;) {
            const uint32_t seen = opened_.Epoch();
            if (Enter()) {
                TakeIndices();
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

    void TakeIndices()
    {
        const size_t count = count_;
        const LoopBody body = body_;
        const void *state = state_;
        for (size_t index = next_++; index < count; index = next_++) {
            try {
                body(state, index);
            } catch (...) {
                KeepError(index);
            }
        }
    }

    void KeepError(size_t index)
    {
        // All lower indices are already handed out, so stopping here cannot change which error wins.
        next_ = count_;
        const std::lock_guard lock(errorLock_);
        if (!error_ || index < errorIndex_) {
            error_ = std::current_exception();
            errorIndex_ = index;
        }
    }

    // One cache line brings a worker all that it needs to start.
    alignas(CACHE_LINE) Signal opened_;
    std::atomic<uint32_t> gate_{0};
    size_t count_ = 0;
    LoopBody body_ = nullptr;
    const void *state_ = nullptr;

    alignas(CACHE_LINE) std::atomic<size_t> next_{0};
    alignas(CACHE_LINE) Signal emptied_;

    alignas(CACHE_LINE) std::atomic<bool> busy_{false};
    uint32_t workers_ = 0;
    SpinLock errorLock_;
    std::exception_ptr error_;
    size_t errorIndex_ = 0;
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
    if (count > 1 && ThreadCount() > 1 && g_pool->TryRun(count, body, state)) {
        return;
    }
    for (size_t index = 0; index < count; ++index) {
        body(state, index);
    }
}

} // namespace atb_py::runtime
