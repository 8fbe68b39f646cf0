// PyTorch's `npu` device. It is one translation unit, since PyTorch's headers take far longer to compile than it does.
#define TORCH_ASSERT_ONLY_METHOD_OPERATORS

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/native_dropout_native.h>
#include <torch/library.h>

#include "extensions.h"
#include "fallback.h"

namespace atb_py::npu {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
public:
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
    c10::DeviceIndex deviceCount() const override { return Devices::Get().deviceCount(); }
    c10::DeviceIndex getCurrentDevice() const override { return Devices::Get().getDevice().index(); }
    bool isPinnedPtr(const void *data) const override { return PinnedMemory::Holds(data); }
    c10::Allocator *getPinnedMemoryAllocator() const override { return &pinned_; }

    const at::Generator &getDefaultGenerator(c10::DeviceIndex index) const override { return DefaultGenerator(index); }
    at::Generator getNewGenerator(c10::DeviceIndex index) const override
    {
        return at::make_generator<DeviceGenerator>(index);
    }

    void resizePrivateUse1Bytes(const c10::Storage &storage, size_t size) const override
    {
        TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
        Devices::Get().Drain(storage.device());
        DeviceMemory::Get().Reallocate(storage, size, runtime::KernelAddress(storage.data()),
                                       std::min(size, storage.nbytes()));
    }

private:
    mutable PinnedMemory pinned_;
};

c10::Device PlaceFor(std::optional<c10::Layout> layout, std::optional<c10::Device> device, std::optional<bool> pinned)
{
    TORCH_CHECK(layout.value_or(c10::kStrided) == c10::kStrided, "an npu tensor must be dense");
    TORCH_CHECK(!pinned.value_or(false), "only a CPU tensor can be pinned");
    return device.value_or(NPU);
}

at::Tensor Empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype, std::optional<c10::Layout> layout,
                 std::optional<c10::Device> device, std::optional<bool> pinned, std::optional<c10::MemoryFormat> format)
{
    const c10::DeviceGuard guard(PlaceFor(layout, device, pinned));
    return at::detail::empty_generic(sizes, &DeviceMemory::Get(), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                     c10::dtype_or_default(dtype), format);
}

at::Tensor EmptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<c10::ScalarType> dtype,
                        std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                        std::optional<bool> pinned)
{
    const c10::DeviceGuard guard(PlaceFor(layout, device, pinned));
    return at::detail::empty_strided_generic(sizes, strides, &DeviceMemory::Get(),
                                             c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                             c10::dtype_or_default(dtype));
}

void DoNothing(const c10::OperatorHandle &op, torch::jit::Stack *stack)
{
    torch::jit::drop(*stack, op.schema().arguments().size());
}

/// Its registrations last as long as the process.
torch::Library &NewLibrary(const std::string &space, c10::DispatchKey key)
{
    return *new torch::Library(torch::Library::IMPL, space, key, __FILE__, __LINE__);
}

void Register()
{
    using torch::CppFunction;
    c10::impl::registerDeviceGuard(NPU, new Devices);
    c10::SetAllocator(NPU, &DeviceMemory::Get());
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    NewLibrary("_", c10::DispatchKey::PrivateUse1).fallback(CppFunction::makeFromBoxedFunction<RunOnHost<false>>());

    torch::Library &aten = NewLibrary("aten", c10::DispatchKey::PrivateUse1);
    aten.impl("empty.memory_format", Empty);
    aten.impl("empty_strided", EmptyStrided);
    aten.impl("record_stream", CppFunction::makeFromBoxedFunction<DoNothing>());
    aten.impl("copy_", CppFunction::makeFromBoxedFunction<RunOnHost<true>>());
    // It takes no generator. Given the npu tensor itself, the CPU's kernel draws through the device's bernoulli_.
    aten.impl("native_dropout", at::native::native_dropout_cpu);
    // These have a kernel for all devices, which would outrank the fallback and then fail or be slow.
    for (const char *name : {"convolution", "convolution_backward", "native_layer_norm", "native_group_norm"}) {
        aten.impl(name, CppFunction::makeFromBoxedFunction<RunOnHost<false>>());
    }

    // PyTorch has no other way for Python to get an accelerator's generator.
    auto *own = new torch::Library(torch::Library::FRAGMENT, "atb_py_internal", std::nullopt, __FILE__, __LINE__);
    own->def("default_generator(int index) -> Generator?",
             [](int64_t index) { return DefaultGenerator(static_cast<c10::DeviceIndex>(index)); });
}

template <class Function> const char *FailureOf(const Function &function)
{
    static thread_local std::string text;
    try {
        function();
        return nullptr;
    } catch (const std::exception &error) {
        return (text = error.what()).c_str();
    }
}

} // namespace
} // namespace atb_py::npu

// For ctypes. Each returns null, or the reason why it failed.
#pragma GCC visibility push(default)
extern "C" {

const char *AtbPyRegisterNpu() { return atb_py::npu::FailureOf(atb_py::npu::Register); }

const char *AtbPyWatchOperator(const char *space, const char *name)
{
    using namespace atb_py::npu;
    return FailureOf([&] {
        NewLibrary(space, c10::DispatchKey::BackendSelect)
            .impl(name, torch::CppFunction::makeFromBoxedFunction<RunWatched>());
    });
}
}
#pragma GCC visibility pop
