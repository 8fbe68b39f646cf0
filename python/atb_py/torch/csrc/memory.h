// Device memory and pinned memory, from the ACL runtime. Part of npu.cpp.
#pragma once

#include <cstring>

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Storage.h>

#include "devices.h"
#include "runtime/memory.h"

namespace atb_py::npu {

/// Keeps no cache, so that the checker sees each tensor's own bounds, and new memory is poisoned while it is on.
class DeviceMemory final : public c10::DeviceAllocator {
public:
    static DeviceMemory &Get()
    {
        static auto *instance = new DeviceMemory;
        return *instance;
    }

    /// Moves the storage to new memory, which starts with the `kept` bytes that the host can read at `source`.
    void Reallocate(const c10::Storage &storage, size_t size, const void *source, size_t kept)
    {
        const c10::DeviceGuard guard(storage.device());
        c10::DataPtr memory = allocate(size);
        if (source != nullptr && kept > 0) {
            std::memcpy(runtime::KernelAddress(memory.get()), source, kept);
        }
        storage.set_data_ptr_noswap(std::move(memory));
        storage.set_nbytes(size);
    }

    c10::DataPtr allocate(size_t size) override
    {
        const c10::Device device = Devices::Get().getDevice();
        if (size == 0) {
            return {nullptr, device};
        }
        void *data = nullptr;
        TORCH_CHECK_WITH(OutOfMemoryError, aclrtMalloc(&data, size, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS,
                         "NPU out of memory: ", RecentError());
        Usage &usage = usage_[device.index()];
        const int64_t now = usage.current += static_cast<int64_t>(size);
        for (int64_t peak = usage.peak; now > peak && !usage.peak.compare_exchange_weak(peak, now);) {
        }
        return {data, new Block{data, size, usage}, Free, device};
    }

    void copy_data(void *target, const void *source, size_t size) const override
    {
        Devices::Get().Drain(NPU);
        Check(aclrtMemcpy(target, size, source, size, ACL_MEMCPY_DEVICE_TO_DEVICE));
    }

    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override
    {
        constexpr auto ALL = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
        c10::CachingDeviceAllocator::DeviceStats stats;
        stats.allocated_bytes[ALL].current = UsageOf(index).current;
        stats.allocated_bytes[ALL].peak = UsageOf(index).peak;
        stats.reserved_bytes = stats.active_bytes = stats.requested_bytes = stats.allocated_bytes;
        return stats;
    }

    std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override
    {
        const c10::DeviceGuard guard(c10::Device(NPU, index));
        size_t free = 0, total = 0;
        Check(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
        return {free, total};
    }

    void resetPeakStats(c10::DeviceIndex index) override { UsageOf(index).peak = UsageOf(index).current.load(); }
    void resetAccumulatedStats(c10::DeviceIndex) override {}
    bool initialized() override { return true; }
    void emptyCache(c10::MempoolId_t) override {}
    // aclrtFree already waits for the work of every stream.
    void recordStream(const c10::DataPtr &, c10::Stream) override {}

private:
    struct Usage {
        std::atomic<int64_t> current{0}, peak{0};
    };

    struct Block {
        void *data;
        size_t size;
        Usage &usage;
    };

    static void Free(void *context)
    {
        const std::unique_ptr<Block> block(static_cast<Block *>(context));
        block->usage.current -= static_cast<int64_t>(block->size);
        aclrtFree(block->data);
    }

    Usage &UsageOf(c10::DeviceIndex index) { return usage_[Devices::Get().Resolve({NPU, index}).index()]; }

    Usage usage_[MAX_DEVICES];
};

class PinnedMemory final : public c10::Allocator {
public:
    static bool Holds(const void *data)
    {
        const auto allocation = runtime::FindAllocation(data);
        return allocation && !allocation->onDevice;
    }

    c10::DataPtr allocate(size_t size) override
    {
        void *data = nullptr;
        if (size > 0) {
            Check(aclrtMallocHost(&data, size));
        }
        return {data, data, [](void *memory) { aclrtFreeHost(memory); }, c10::kCPU};
    }

    void copy_data(void *target, const void *source, size_t size) const override { std::memcpy(target, source, size); }
};

} // namespace atb_py::npu
