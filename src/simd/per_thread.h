// Scratch objects that each thread keeps between calls.
#pragma once

#include <pthread.h>

#include <memory>
#include <new>

namespace atb_py::simd {

/// The calling thread's T, default-initialised on first use. There is one for each type, so give each use its own.
/// Throws std::bad_alloc, whereas a thread_local with a destructor makes glibc abort if memory has run out.
template <class T> T &PerThread()
{
    static thread_local T *object = nullptr;
    if (object == nullptr) {
        static const pthread_key_t key = [] {
            const auto destroy = [](void *made) {
                object = nullptr;
                delete static_cast<T *>(made);
            };
            pthread_key_t created{};
            if (pthread_key_create(&created, destroy) != 0) {
                throw std::bad_alloc();
            }
            return created;
        }();
        std::unique_ptr<T> made(new T);
        if (pthread_setspecific(key, made.get()) != 0) {
            throw std::bad_alloc();
        }
        object = made.release();
    }
    return *object;
}

} // namespace atb_py::simd
