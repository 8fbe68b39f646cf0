#include <algorithm>

#include "support.h"

TEST(EveryIndexRunsOnceEvenInNestedAndConcurrentLoops)
{
    std::atomic<int> wrongLoops{0};
    const auto loops = [&] {
        for (size_t count = 0; count < 200; ++count) {
            std::vector<int> hits(count * 3);
            ParallelFor(count, [&](size_t i) { ParallelFor(3, [&](size_t j) { ++hits[i * 3 + j]; }); });
            wrongLoops += !std::all_of(hits.begin(), hits.end(), [](int hit) { return hit == 1; });
        }
    };
    std::thread other(loops);
    loops();
    other.join();
    CHECK_EQ(wrongLoops.load(), 0);
}

TEST(TheLowestIndexsExceptionWins)
{
    for (int round = 0; round < 20; ++round) {
        size_t thrown = 0;
        try {
            ParallelFor(64, [](size_t i) {
                if (i >= 5) {
                    usleep(i == 5 ? 300 : 0);
                    throw i;
                }
            });
        } catch (size_t index) {
            thrown = index;
        }
        CHECK_EQ(thrown, 5U);
    }
}

TEST(WorkersTakePartHereAndInAForkedChild)
{
    const auto meetOfAllThreads = [] {
        std::atomic<uint32_t> arrived{0};
        std::atomic<bool> all{false};
        ParallelFor(ThreadCount(), [&](size_t) {
            if (++arrived == ThreadCount()) {
                all = true;
            }
            AwaitFlag(all);
        });
    };
    meetOfAllThreads();
    CHECK(PassesInChild(meetOfAllThreads));
}
