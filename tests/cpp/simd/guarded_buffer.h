#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "check.h"

/// Memory that ends at an inaccessible page, so that reading or writing past it crashes. It starts as all ones: NaN.
class GuardedBuffer {
public:
    explicit GuardedBuffer(size_t bytes) : bytes_(bytes)
    {
        const size_t page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
        mappedBytes_ = usable + page;
        mapping_ = mmap(nullptr, mappedBytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mapping_ != MAP_FAILED);
        data_ = static_cast<char *>(mapping_) + usable - bytes;
        CHECK(mprotect(data_ + bytes, page, PROT_NONE) == 0);
        Reset();
    }

    GuardedBuffer(const GuardedBuffer &) = delete;
    ~GuardedBuffer() { munmap(mapping_, mappedBytes_); }

    void Reset() { std::memset(data_, 0xff, bytes_); }
    template <class T = char> T *Data() const { return reinterpret_cast<T *>(data_); }
    size_t Bytes() const { return bytes_; }

private:
    size_t bytes_, mappedBytes_;
    void *mapping_;
    char *data_;
};
