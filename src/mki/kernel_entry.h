// Registers an Ascend C entry function. add_kernel includes this ahead of the kernel's source, so it stays light.
#pragma once

#include <utility>

#include "mki/bin_handle.h"

namespace Mki {

template <class... Params> constexpr size_t CountParams(void (*)(Params...)) { return sizeof...(Params); }

template <class... Params, size_t... Index>
void CallEntry(void (*entry)(Params...), [[maybe_unused]] void *const *addresses, std::index_sequence<Index...>)
{
    static_assert((std::is_pointer_v<Params> && ...), "every argument of an operator's kernel is a GM address");
    entry(static_cast<Params>(addresses[Index])...);
}

template <auto Entry>
bool RegisterEntry(const char *kernel, atb_py::ascendc::KernelType type, std::initializer_list<uint64_t> tilingKeys)
{
    const auto body = [](const void *arguments) {
        CallEntry(Entry, static_cast<void *const *>(arguments), std::make_index_sequence<CountParams(Entry)>());
    };
    return RegisterBinary(ModuleRegistry(), kernel, {type, CountParams(Entry), body}, tilingKeys);
}

} // namespace Mki
