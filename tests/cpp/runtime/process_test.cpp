// Fork and exit.
#include "support.h"

/// The sanitizers' own locks and lists of threads do not survive a fork while other threads are at work.
static bool IsSanitized() { return std::getenv("ASAN_OPTIONS") != nullptr || std::getenv("TSAN_OPTIONS") != nullptr; }

TEST(AForkedChildCarriesOnWithQueuedWork)
{
    if (IsSanitized()) {
        return;
    }
    TestStream producer, consumer;
    const aclrtEvent event = NewEvent();
    int value = 0, seen = 0;
    for (int i = 0; i < 10; ++i) {
        CHECK_OK(Enqueue(producer, [&] { usleep(2000), ++value; }));
    }
    CHECK_OK(aclrtRecordEvent(event, producer));
    CHECK_OK(aclrtStreamWaitEvent(consumer, event));
    CHECK_OK(Enqueue(consumer, [&] { seen = value; }));
    const auto finish = [&] {
        CHECK_OK(aclrtSynchronizeStream(consumer));
        CHECK_EQ(seen, 10);
    };
    CHECK(PassesInChild(finish));
    finish();
}

TEST(AForkedChildWorksWhileOtherThreadsWereBusy)
{
    if (IsSanitized()) {
        return;
    }
    TestStream stream;
    const auto useEverything = [&] {
        std::atomic<size_t> sum{0};
        CHECK_OK(Enqueue(stream, [&] {
            aclrtFree(NewDeviceMemory(64));
            ParallelFor(10, [&](size_t i) { sum += i; });
        }));
        CHECK_OK(aclrtSynchronizeStream(stream));
        CHECK_EQ(sum.load(), 45U);
    };
    std::atomic<bool> stop{false};
    std::thread busy([&] {
        while (!stop) {
            useEverything();
        }
    });
    int passed = 0;
    for (int i = 0; i < 10; ++i) {
        passed += PassesInChild(useEverything);
    }
    stop = true;
    busy.join();
    CHECK_EQ(passed, 10);
}

TEST(AFaultThatNoCallHasReturnedFailsItsOwnProcess)
{
    TestStream stream;
    const auto fail = [&] { CHECK_OK(Enqueue(stream, [] { throw Fault(ACL_ERROR_RT_AICORE_EXCEPTION, "unseen"); })); };
    CHECK(!PassesInChild(fail));

    fail();
    aclrtStreamStatus status{};
    while (aclrtStreamQuery(stream, &status) == ACL_SUCCESS) {
    }
    CHECK(PassesInChild([] {}));
}

TEST(TheProcessExitsWithWorkStillQueued)
{
    CHECK(PassesInChild([] {
        aclrtStream blocked, busy;
        CHECK_OK(aclrtSetDevice(0));
        CHECK_OK(aclrtCreateStream(&blocked));
        CHECK_OK(aclrtCreateStream(&busy));
        CHECK_OK(aclrtStreamWaitEvent(blocked, NewEvent()));
        for (int i = 0; i < 10000; ++i) {
            CHECK_OK(Enqueue(busy, [] { ParallelFor(4, [](size_t) { usleep(5000); }); }));
        }
    }));
}
