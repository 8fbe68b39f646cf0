// A value of any copyable type: how a runner hands its parameter to a kernel.
#pragma once

#include <any>
#include <type_traits>
#include <typeinfo>
#include <utility>

#pragma GCC visibility push(default)
namespace Mki {

class Any {
public:
    Any() = default;

    template <class T, class = std::enable_if_t<!std::is_same_v<std::decay_t<T>, Any>>>
    Any(T &&value) : value_(std::forward<T>(value))
    {
    }

    const std::type_info &Type() const { return value_.type(); }
    bool HasValue() const { return value_.has_value(); }
    void Reset() { value_.reset(); }

    template <class T> friend const T &AnyCast(const Any &any);

private:
    std::any value_;
};

/// Throws std::bad_cast if `any` holds another type.
template <class T> const T &AnyCast(const Any &any) { return std::any_cast<const T &>(any.value_); }

} // namespace Mki
#pragma GCC visibility pop
