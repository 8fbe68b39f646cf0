// The fixed costs of a launch and of a parallel loop. After sourcing the SDK's set_env.sh:
//   g++ -O2 -I$ATB_HOME_PATH/include -I$ATB_HOME_PATH/authoring runtime_overhead.cpp -L$ATB_HOME_PATH/lib64 -lascendcl
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <vector>

#include "runtime/tasks.h"
#include "runtime/thread_pool.h"

using namespace atb_py::runtime;

template <class Body> void Report(const char *name, const Body &body)
{
    constexpr int CALLS = 200;
    std::vector<double> nanoseconds(101);
    for (double &sample : nanoseconds) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < CALLS; ++i) {
            body();
        }
        sample = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / CALLS;
    }
    std::sort(nanoseconds.begin(), nanoseconds.end());
    std::printf("%-52s %8.0f ns\n", name, nanoseconds[nanoseconds.size() / 2]);
}

int main()
{
    aclrtStream stream = nullptr;
    if (aclrtSetDevice(0) != ACL_SUCCESS || aclrtCreateStream(&stream) != ACL_SUCCESS) {
        std::puts(aclGetRecentErrMsg());
        return 1;
    }
    const auto launchAndWait = [&] {
        Enqueue(stream, [] {});
        aclrtSynchronizeStream(stream);
    };
    SetCallerWaits(true);
    Report("launch and synchronise, on the caller", launchAndWait);
    SetCallerWaits(false);
    Report("launch and synchronise, through the queue", launchAndWait);

    Report("parallel loop of empty bodies", [] { ParallelFor(ThreadCount(), [](size_t) {}); });
    Report("parallel loop in which every thread must take part", [] {
        std::atomic<uint32_t> arrived{0};
        ParallelFor(ThreadCount(), [&](size_t) {
            for (++arrived; arrived < ThreadCount();) {
            }
        });
    });
    return aclrtDestroyStream(stream);
}
