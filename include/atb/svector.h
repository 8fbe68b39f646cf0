// ATB's small vector: inline up to 64 elements, on the heap up to 256.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <new>
#include <ostream>
#include <stdexcept>
#include <utility>

namespace atb {

constexpr size_t MAX_SVECTOR_SIZE = 256;
constexpr size_t DEFAULT_SVECTOR_SIZE = 64;
constexpr bool CHECK_BOUND = true;

struct __attribute__((visibility("default"))) MaxSizeExceeded : std::exception {
    const char *what() const noexcept override { return "an SVector holds at most 256 elements"; }
};

template <class T> class __attribute__((visibility("default"))) SVector {
public:
    SVector() noexcept {} // Not "= default", with which value-initialisation would zero the storage.
    SVector(std::initializer_list<T> items) { Append(items.begin(), items.end()); }
    SVector(const SVector &other) { Append(other.begin(), other.end()); }

    explicit SVector(size_t count, const T &value = 0)
    {
        reserve(count);
        while (size_ < count) {
            push_back(value);
        }
    }

    ~SVector()
    {
        clear();
        ::operator delete(heap_);
    }

    SVector &operator=(const SVector &other)
    {
        if (this != &other) {
            clear();
            Append(other.begin(), other.end());
        }
        return *this;
    }

    SVector &operator=(std::initializer_list<T> items)
    {
        clear();
        Append(items.begin(), items.end());
        return *this;
    }

    T *data() noexcept { return heap_ != nullptr ? heap_ : reinterpret_cast<T *>(inline_); }
    const T *data() const noexcept { return heap_ != nullptr ? heap_ : reinterpret_cast<const T *>(inline_); }
    T *begin() noexcept { return data(); }
    const T *begin() const noexcept { return data(); }
    T *end() noexcept { return data() + size_; }
    const T *end() const noexcept { return data() + size_; }
    size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }

    T &at(size_t index) { return data()[Checked(index, size_)]; }
    const T &at(size_t index) const { return data()[Checked(index, size_)]; }
    T &operator[](size_t index) { return at(index); }
    const T &operator[](size_t index) const { return at(index); }

    void push_back(const T &value)
    {
        if (size_ < capacity_) {
            new (end()) T(value);
        } else {
            T copy(value); // `value` may be one of the elements that are about to move.
            reserve(size_ + 1);
            new (end()) T(std::move(copy));
        }
        ++size_;
    }

    void insert(size_t position, const T &value)
    {
        Checked(position, size_ + 1);
        push_back(value);
        for (size_t i = size_ - 1; i > position; --i) {
            std::swap(data()[i], data()[i - 1]);
        }
    }

    void clear() noexcept { Shrink(0); }

    void resize(size_t count)
    {
        reserve(count);
        Shrink(count);
        for (; size_ < count; ++size_) {
            new (end()) T();
        }
    }

    void reserve(size_t count)
    {
        if (count > MAX_SVECTOR_SIZE) {
            throw MaxSizeExceeded();
        }
        if (count <= capacity_) {
            return;
        }
        T *grown = static_cast<T *>(::operator new(MAX_SVECTOR_SIZE * sizeof(T)));
        for (size_t i = 0; i < size_; ++i) {
            new (grown + i) T(std::move(data()[i]));
            data()[i].~T();
        }
        heap_ = grown;
        capacity_ = MAX_SVECTOR_SIZE;
    }

    bool operator==(const SVector &other) const { return size_ == other.size_ && FirstDifference(other) == size_; }
    bool operator!=(const SVector &other) const { return !(*this == other); }

    /// Orders by size first, then by elements.
    bool operator<(const SVector &other) const
    {
        if (size_ != other.size_) {
            return size_ < other.size_;
        }
        const size_t index = FirstDifference(other);
        return index < size_ && data()[index] < other.data()[index];
    }

private:
    static size_t Checked(size_t index, size_t limit)
    {
        if (index >= limit) {
            throw std::out_of_range("SVector index out of range");
        }
        return index;
    }

    void Append(const T *first, const T *last)
    {
        reserve(size_ + static_cast<size_t>(last - first));
        for (; first != last; ++first, ++size_) {
            new (end()) T(*first);
        }
    }

    void Shrink(size_t count) noexcept
    {
        for (; size_ > count; --size_) {
            data()[size_ - 1].~T();
        }
    }

    size_t FirstDifference(const SVector &other) const
    {
        size_t index = 0;
        while (index < size_ && data()[index] == other.data()[index]) {
            ++index;
        }
        return index;
    }

    size_t size_ = 0;
    size_t capacity_ = DEFAULT_SVECTOR_SIZE;
    T *heap_ = nullptr;
    // The spare element gives every struct that holds an SVector the size it has in ATB.
    alignas(T) unsigned char inline_[(DEFAULT_SVECTOR_SIZE + 1) * sizeof(T)];
};

template <class T> std::ostream &operator<<(std::ostream &stream, const SVector<T> &items)
{
    for (size_t i = 0; i < items.size(); ++i) {
        stream << (i == 0 ? "" : ",") << items[i];
    }
    return stream;
}

} // namespace atb
