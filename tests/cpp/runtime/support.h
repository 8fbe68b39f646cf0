// What the runtime's tests share.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <vector>

#include "check.h"
#include "runtime/fault.h"
#include "runtime/memory.h"
#include "runtime/tasks.h"
#include "runtime/thread_pool.h"

using namespace atb_py::runtime;

inline std::string RecentError()
{
    const char *text = aclGetRecentErrMsg();
    return text == nullptr ? "" : text;
}

#define CHECK_OK(...) CHECK_EQ((__VA_ARGS__), ACL_SUCCESS)
#define CHECK_FAILS(call, code, text) (CHECK_EQ(call, code), CHECK_CONTAINS(RecentError(), text))

struct TestStream {
    TestStream()
    {
        CHECK_OK(aclrtSetDevice(0));
        CHECK_OK(aclrtCreateStream(&handle));
    }
    ~TestStream() { aclrtDestroyStream(handle); }
    operator aclrtStream() const { return handle; }

    aclrtStream handle = nullptr;
};

inline aclrtEvent NewEvent(uint32_t flag = ACL_EVENT_SYNC)
{
    aclrtEvent event = nullptr;
    CHECK_OK(aclrtCreateEventWithFlag(&event, flag));
    return event;
}

inline void *NewDeviceMemory(size_t size)
{
    void *memory = nullptr;
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    return memory;
}

inline void AwaitFlag(const std::atomic<bool> &flag)
{
    while (!flag) {
        usleep(100);
    }
}

/// Whether `body` passes in a forked child, which then leaves through exit().
template <class Body> bool PassesInChild(const Body &body)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        try {
            body();
        } catch (const std::exception &error) {
            std::cout << "in the child: " << error.what() << std::endl;
            _exit(1);
        }
        std::exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}
