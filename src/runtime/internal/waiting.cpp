#include "runtime/internal/waiting.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <thread>

namespace atb_py::runtime {
namespace {

void RelaxCpu()
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb" ::: "memory");
#endif
}

} // namespace

int64_t Now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void SpinLock::LockContended()
{
    constexpr uint64_t SPINS = 200;
    constexpr uint64_t YIELDS = 20;
    for (uint64_t attempt = 0;; ++attempt) {
        if (!held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire)) {
            return;
        }
        if (attempt < SPINS) {
            RelaxCpu();
        } else if (attempt < SPINS + YIELDS) {
            sched_yield();
        } else {
            usleep(50); // Yielding does not let a holder of lower priority run.
        }
    }
}

void Signal::Notify(int sleepers)
{
    ++epoch_;
    if (sleepers_ != 0) {
        syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, sleepers, nullptr, nullptr, 0);
    }
}

void Signal::Wait(uint32_t seen, int64_t spinTime, int64_t deadline)
{
    constexpr int POLLS_PER_CLOCK_READ = 32;
    const int64_t start = Now();
    for (int64_t now = start; now - start < spinTime && now < deadline; now = Now()) {
        if (now - start > BRIEF_SPIN) {
            sched_yield();
        }
        for (int poll = 0; poll < POLLS_PER_CLOCK_READ; ++poll) {
            if (Epoch() != seen) {
                return;
            }
            RelaxCpu();
        }
    }

    const timespec until{deadline / SECOND, deadline % SECOND};
    ++sleepers_;
    while (Epoch() == seen && Now() < deadline) {
        syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == NEVER ? nullptr : &until, nullptr,
                FUTEX_BITSET_MATCH_ANY);
    }
    --sleepers_;
}

bool StartBackgroundThread(const char *name, std::function<void()> body)
{
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (int synchronous : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
        sigdelset(&blocked, synchronous);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    bool started = true;
    try {
        std::thread([name, body = std::move(body)] {
            pthread_setname_np(pthread_self(), name);
            body();
        }).detach();
    } catch (const std::exception &) {
        started = false;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started;
}

} // namespace atb_py::runtime
