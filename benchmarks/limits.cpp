// Loops that do nothing but read memory or multiply, for limits.py. Each returns the bytes or operations that it did.
#include <cstdint>
#include <thread>
#include <vector>

#if defined(__AVX512F__)
#include <immintrin.h>
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX2__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

namespace {

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t Words __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

volatile float g_sink;

template <class Body> void OnThreads(int count, const Body &body)
{
    std::vector<std::thread> threads;
    for (int i = 1; i < count; ++i) {
        threads.emplace_back(body, i);
    }
    body(0);
    for (std::thread &thread : threads) {
        thread.join();
    }
}

/// `step` does `products` multiply-adds in each 32-bit lane. There are enough chains of it to hide its latency.
template <class Vector, class Step> double Multiply(int threads, int products, const Step &step)
{
    constexpr int CHAINS = 14, ROUNDS = 1 << 20;
    OnThreads(threads, [&](int) {
        Vector totals[CHAINS], factor{};
        factor[0] = g_sink;
        for (int chain = 0; chain < CHAINS; ++chain) {
            totals[chain] = factor;
            totals[chain][1] = chain;
        }
        for (int round = 0; round < ROUNDS; ++round) {
#pragma GCC unroll 14
            for (Vector &total : totals) {
                total = step(total, factor);
            }
        }
#pragma GCC unroll 14
        for (const Vector &total : totals) {
            g_sink = total[0];
        }
    });
    return 2.0 * products * (VECTOR_BYTES / 4) * CHAINS * ROUNDS * threads;
}

} // namespace

extern "C" {

/// Each thread reads several streams, which is faster than one.
double ReadMemory(int threads, const Words *memory, size_t bytes)
{
    constexpr size_t STREAMS = 4;
    const size_t length = bytes / sizeof(Words) / STREAMS / threads;
    OnThreads(threads, [&](int thread) {
        const Words *first = memory + thread * STREAMS * length;
        Words total{};
        for (size_t i = 0; i < length; ++i) {
            for (size_t stream = 0; stream < STREAMS; ++stream) {
                total ^= first[stream * length + i];
            }
        }
        g_sink = total[0];
    });
    return static_cast<double>(length * sizeof(Words) * STREAMS * threads);
}

double MultiplyFloat32(int threads)
{
    return Multiply<Floats>(threads, 1, [](Floats total, Floats factor) { return total * factor + factor; });
}

#ifdef __AVX512BF16__
double MultiplyBfloat16(int threads)
{
    return Multiply<Floats>(threads, 2, [](Floats total, Floats factor) -> Floats {
        return _mm512_dpbf16_ps(total, (__m512bh)factor, (__m512bh)factor);
    });
}
#endif

#ifdef __AVX512VNNI__
double MultiplyInt8(int threads)
{
    typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
    return Multiply<Ints>(threads, 4, [](Ints total, Ints factor) {
        return (Ints)_mm512_dpbusd_epi32((__m512i)total, (__m512i)factor, (__m512i)factor);
    });
}
#endif
}
