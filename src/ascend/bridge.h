// Copies one of our parameter structs into the installed ATB's, by the names of its fields and enumerators.
// generate.py lists those names. Whichever the installed headers lack are an error only for a caller who uses them.
#pragma once

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "ascend/resize.h"
#include "atb/atb_infer.h"
#include "atb_py/ext.h"
#include "param_mirror.h"

namespace atb_py::ascend {

/// A field's place in its parameter, such as "normParam.epsilon".
struct Path {
    Path Then(const char *name) const { return {text.empty() ? name : text + "." + name}; }

    std::string text;
};

/// Stands in for a field that the installed struct lacks.
struct Absent {};

template <class T, class = void> constexpr bool IS_DEFINED = false;
template <class T> constexpr bool IS_DEFINED<T, std::void_t<decltype(sizeof(T))>> = true;
template <class T> constexpr bool IS_LIST = false;
template <class T> constexpr bool IS_LIST<std::vector<T>> = true;
template <class T> constexpr bool IS_LIST<atb::SVector<T>> = true;

/// What `select` gives for `from` if that compiles, and else an Absent.
template <class T, class Select> auto Find(T &from, Select select, int) -> decltype(select(from))
{
    return select(from);
}
template <class T, class Select> Absent Find(T &, Select, long) { return {}; }

template <class Enum> bool SetIfPresent(Enum &target, Enum value) { return target = value, true; }
template <class Enum> bool SetIfPresent(Enum &, Absent) { return false; }

/// `compare` recognises the opening words.
[[noreturn]] inline void Lacks(const std::string &what)
{
    throw std::invalid_argument("the installed ATB lacks " + what);
}

template <class From, class To> void CopyList(const From &from, To &to, const Path &path)
{
    if (!std::is_same_v<From, To> && from.size() > atb::MAX_SVECTOR_SIZE) {
        throw std::invalid_argument(path.text + " has " + std::to_string(from.size()) + " items; ATB takes at most " +
                                    std::to_string(atb::MAX_SVECTOR_SIZE));
    }
    Resize(to, from.size());
    std::copy(from.begin(), from.end(), to.begin());
}

/// `initial` is the field's default.
template <class From, class Target> void Copy(const From &from, const From &initial, Target &&to, const Path &path)
{
    using To = std::decay_t<Target>;
    if constexpr (std::is_array_v<From>) {
        if (!std::equal(std::begin(from), std::end(from), std::begin(initial))) {
            throw std::invalid_argument(path.text + " is reserved; leave every byte zero");
        }
    } else if constexpr (std::is_class_v<From> && !IS_LIST<From> && !std::is_same_v<From, std::string>) {
        CopyFields(from, initial, to, path);
    } else if constexpr (std::is_same_v<To, Absent>) {
        if (from != initial) {
            Lacks("the field " + path.text + "; leave it at its default, or install a later release");
        }
    } else if constexpr (IS_LIST<From>) {
        CopyList(from, to, path);
    } else if constexpr (std::is_enum_v<From> && std::is_enum_v<To> && !std::is_same_v<From, To>) {
        if (const char *name = CopyEnumerator(from, to, path); name != nullptr && from != initial) {
            Lacks(name + (" for " + path.text) + "; use another value, or install a later release");
        }
    } else {
        to = static_cast<To>(from);
    }
}

/// `create` is a weak reference: null if no library defines it.
template <class Param, class Mirror>
atb::Status Create(const std::string &name, const Mirror &mirror,
                   atb::Status (*create)(const Param &, atb::Operation **), atb::Operation **operation,
                   const char *remedy)
try {
    if constexpr (IS_DEFINED<Param>) {
        if (create != nullptr) {
            Param param{};
            CopyFields(mirror, Mirror{}, param, Path{});
            const atb::Status status = create(param, operation);
            return status == atb::NO_ERROR
                       ? status
                       : ReportError(status, name + ": ATB refused the parameter; " + GetLastErrorMessage());
        }
    }
    Lacks(std::string("this operator; ") + remedy);
} catch (const std::invalid_argument &error) {
    return ReportError(atb::ERROR_INVALID_PARAM, name + ": " + error.what());
}

} // namespace atb_py::ascend

/// For CopyFields(from, initial, to, path).
#define ATB_PY_COPY_FIELD(name)                                                                                        \
    Copy(from.name, initial.name, Find(to, [](auto &s) -> decltype((s.name)) { return s.name; }, 0), path.Then(#name))

/// For CopyEnumerator(from, to, path), which returns `lacking`. Several names may have one value.
#define ATB_PY_COPY_ENUMERATOR(name)                                                                                   \
    if (from == decltype(from)::name) {                                                                                \
        const auto select = [](auto e) -> std::decay_t<decltype(decltype(e)::name)> { return decltype(e)::name; };     \
        if (SetIfPresent(to, Find(to, select, 0))) {                                                                   \
            return nullptr;                                                                                            \
        }                                                                                                              \
        lacking = #name;                                                                                               \
    }
