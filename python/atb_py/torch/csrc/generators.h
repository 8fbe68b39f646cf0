// The devices' generators of random numbers. Part of npu.cpp.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/function_schema.h>

#include "devices.h"

namespace atb_py::npu {

/// The CPU's kernels take only its own generators, so this holds one for them.
class DeviceGenerator final : public c10::GeneratorImpl {
public:
    explicit DeviceGenerator(c10::DeviceIndex index)
        : c10::GeneratorImpl({NPU, index}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1))
    {
    }

    const at::Generator &Host() const { return host_; }

    void set_current_seed(uint64_t seed) override { host_.set_current_seed(seed ^ SALT); }
    uint64_t current_seed() const override { return host_.current_seed() ^ SALT; }
    uint64_t seed() override { return host_.seed() ^ SALT; }
    // Pickling asks every accelerator's generator for an offset. Here the state alone says where it stands.
    uint64_t get_offset() const override { return 0; }
    void set_offset(uint64_t offset) override
    {
        TORCH_CHECK(offset == 0, "an npu generator has no offset; use get_state and set_state");
    }
    void set_state(const c10::TensorImpl &state) override { host_.unsafeGetGeneratorImpl()->set_state(state); }
    c10::intrusive_ptr<c10::TensorImpl> get_state() const override
    {
        return host_.unsafeGetGeneratorImpl()->get_state();
    }

private:
    // torch.manual_seed gives the CPU and the devices one seed, after which their numbers must still be independent.
    static constexpr uint64_t SALT = 0x9e3779b97f4a7c15;

    DeviceGenerator *clone_impl() const override
    {
        auto *twin = new DeviceGenerator(device().index());
        twin->host_ = host_.clone();
        return twin;
    }

    at::Generator host_ = at::detail::createCPUGenerator(c10::default_rng_seed_val ^ SALT);
};

/// An index of -1 means the current device. Each starts from the CPU's seed, which a program may have set
/// before it enabled the device.
inline const at::Generator &DefaultGenerator(c10::DeviceIndex index)
{
    static const auto *generators = [] {
        auto *made = new std::vector<at::Generator>;
        for (c10::DeviceIndex each = 0; each < MAX_DEVICES; ++each) {
            made->push_back(at::make_generator<DeviceGenerator>(each));
            made->back().set_current_seed(at::detail::getDefaultCPUGenerator().current_seed());
        }
        return made;
    }();
    return (*generators)[Devices::Get().Resolve({NPU, index}).index()];
}

inline bool IsGenerator(const c10::Argument &argument)
{
    const auto *optional = argument.type()->castRaw<c10::OptionalType>();
    return (optional != nullptr ? optional->getElementType() : argument.type())->kind() == c10::TypeKind::GeneratorType;
}

} // namespace atb_py::npu
