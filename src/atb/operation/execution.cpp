#include "atb/operation/execution.h"

#include "atb/core/context.h"
#include "atb/operation/common_checks.h"
#include "atb/utils/error.h"
#include "atb/utils/tensor_check.h"
#include "runtime/memory.h"

namespace atb {
namespace {

const Tensor &TensorAt(const VariantPack &pack, size_t index)
{
    return index < pack.inTensors.size() ? pack.inTensors[index] : pack.outTensors[index - pack.inTensors.size()];
}

bool IsDeviceMemory(const void *address)
{
    return !atb_py::runtime::DeviceIsOpaque() || atb_py::runtime::IsOpaqueAddress(address);
}

} // namespace

void Execution::Arm(PlanPtr plan, const VariantPack &pack, HostContext &context)
{
    const size_t count = pack.inTensors.size() + pack.outTensors.size();
    // The same plan means the same descriptors.
    if (plan != plan_) {
        slots_.clear();
        for (size_t i = 0; i < count; ++i) {
            const TensorDesc &desc = TensorAt(pack, i).desc;
            slots_.push_back({desc, Utils::GetTensorSize(desc), 0, {}});
        }
        plan_ = std::move(plan);
    }
    TakeAddresses(pack);
    context_ = &context;
    recorded_ = IsReplaying(context);
    armed_ = true;
}

void Execution::RequireRecordedDescs(const VariantPack &pack) const
{
    if (pack.inTensors.size() != plan_->inputs.size() ||
        pack.inTensors.size() + pack.outTensors.size() != slots_.size()) {
        return; // The count check that follows says so better.
    }
    for (size_t i = 0; i < slots_.size(); ++i) {
        ATB_REQUIRE(TensorCheck::SameDesc(TensorAt(pack, i).desc, slots_[i].desc), ERROR_INVALID_TENSOR_DIM,
                    "{} is {}, but graph launch mode recorded {}; use another operation for other shapes",
                    NameOf(i, nullptr), TensorAt(pack, i).desc, slots_[i].desc);
    }
}

void Execution::Execute(const Request &request)
{
    ATB_REQUIRE(request.context != nullptr, ERROR_INVALID_PARAM, "Execute got a null context; give it Setup's");
    ATB_REQUIRE(armed_, ERROR_INVALID_PARAM, "Execute needs a successful Setup before it");
    ATB_REQUIRE(request.context == context_, ERROR_INVALID_PARAM,
                "Execute got another context than Setup did; use the same one, or call Setup again");
    switch (context_->GetExecuteType()) {
    case EXECUTE_PRELAUNCH:
        prelaunched_ = nullptr;
        context_->RequireStream(request.streamId);
        prelaunched_ = Bind(request);
        return;
    case EXECUTE_LAUNCH:
        ATB_REQUIRE(prelaunched_ != nullptr, ERROR_INVALID_PARAM,
                    "EXECUTE_LAUNCH needs a successful Execute under EXECUTE_PRELAUNCH before it");
        QueuePlan(prelaunched_, *context_, request.streamId);
        break;
    default:
        QueuePlan(Bind(request), *context_, request.streamId);
    }
    recorded_ = context_->GetLaunchMode() == GRAPH_LAUNCH_MODE;
}

std::shared_ptr<const BoundPlan> Execution::Bind(const Request &request)
{
    // A replayed Setup reports no size, so its caller may have no workspace to give.
    if (!recorded_ || (request.workspace != nullptr && request.workspaceSize > 0)) {
        recordedWorkspace_ = request.workspace;
        recordedWorkspaceSize_ = request.workspaceSize;
    }
    const uint64_t needed = plan_->workspaceSize;
    ATB_REQUIRE(recordedWorkspaceSize_ >= needed, ERROR_INVALID_PARAM,
                "the workspace has {} bytes, but Setup asked for {}", recordedWorkspaceSize_, needed);
    ATB_REQUIRE(needed == 0 || (recordedWorkspace_ != nullptr && IsDeviceMemory(recordedWorkspace_)),
                ERROR_INVALID_PARAM, "the workspace is null or no device memory, but Setup asked for {} bytes", needed);

    const VariantPack &pack = request.pack;
    if (!pack.inTensors.empty() || !pack.outTensors.empty()) {
        const size_t inputCount = plan_->inputs.size();
        ATB_REQUIRE(pack.inTensors.size() == inputCount && pack.outTensors.size() == slots_.size() - inputCount,
                    ERROR_INVALID_PARAM, "Execute got {} inputs and {} outputs, but Setup had {} and {}",
                    pack.inTensors.size(), pack.outTensors.size(), inputCount, slots_.size() - inputCount);
        TakeAddresses(pack);
    }
    auto bound = std::make_shared<BoundPlan>();
    bound->tensors.reserve(slots_.size());
    for (size_t i = 0; i < slots_.size(); ++i) {
        CheckAddress(i, request.signature);
        bound->tensors.push_back(slots_[i].bytes > 0 ? slots_[i].pointers : Pointers{});
    }
    CheckOverlaps(request.signature);
    for (const auto &[input, bytes] : plan_->hostValues) {
        const auto *now = static_cast<const uint8_t *>(slots_[input.index].pointers.host);
        ATB_REQUIRE(now == nullptr || std::equal(bytes.begin(), bytes.end(), now + input.offset), ERROR_INVALID_PARAM,
                    "{} has changed since Setup; call Setup again", NameOf(input.index, request.signature));
    }
    bound->plan = plan_;
    bound->workspace = recordedWorkspace_;
    return bound;
}

void Execution::TakeAddresses(const VariantPack &pack)
{
    for (size_t i = 0; i < slots_.size(); ++i) {
        const Tensor &tensor = TensorAt(pack, i);
        slots_[i].dataSize = tensor.dataSize;
        slots_[i].pointers = {tensor.deviceData, tensor.hostData};
    }
}

void Execution::CheckAddress(size_t index, const atb_py::Signature *signature) const
{
    const Slot &slot = slots_[index];
    const InputUse use = index < plan_->inputs.size() ? plan_->inputs[index] : InputUse{true};
    if (use.stridedBytes > 0) {
        ATB_REQUIRE(slot.dataSize >= use.stridedBytes, ERROR_INVALID_PARAM,
                    "{} has a dataSize of {}, but its strides reach byte {}", NameOf(index, signature), slot.dataSize,
                    use.stridedBytes);
    } else {
        ATB_REQUIRE(slot.dataSize == slot.bytes, ERROR_INVALID_PARAM,
                    "{} has a dataSize of {}, but Setup had it as {}, which is {} bytes", NameOf(index, signature),
                    slot.dataSize, slot.desc, slot.bytes);
    }
    if (slot.bytes == 0) {
        return;
    }
    ATB_REQUIRE(slot.pointers.device != nullptr || (slot.pointers.host != nullptr && !use.onDevice),
                ERROR_INVALID_PARAM, "{} has a null deviceData; give it memory from aclrtMalloc",
                NameOf(index, signature));
    ATB_REQUIRE(!use.onDevice || IsDeviceMemory(slot.pointers.device), ERROR_INVALID_PARAM,
                "{} has a host address as its deviceData; give it memory from aclrtMalloc", NameOf(index, signature));
}

void Execution::CheckOverlaps(const atb_py::Signature *signature) const
{
    const size_t inputCount = plan_->inputs.size();
    const auto begin = [&](size_t index) { return reinterpret_cast<uintptr_t>(slots_[index].pointers.device); };
    const auto overlap = [&](size_t a, size_t b) {
        return begin(a) != 0 && begin(a) < begin(b) + slots_[b].dataSize && begin(b) < begin(a) + slots_[a].dataSize;
    };
    const auto coincide = [&](size_t a, size_t b) {
        return begin(a) == begin(b) && slots_[a].dataSize == slots_[b].dataSize;
    };
    for (size_t output = inputCount; output < slots_.size(); ++output) {
        for (size_t other = 0; other < output; ++other) {
            const bool inPlace = other < inputCount && coincide(other, output);
            ATB_REQUIRE(inPlace || !overlap(other, output), ERROR_INVALID_PARAM,
                        "{} overlaps {} in memory; an output must lie apart from the other tensors, or be exactly "
                        "one of the inputs",
                        NameOf(output, signature), NameOf(other, signature));
        }
    }
    const auto slotOf = [&](const Address &at) { return (at.space == Address::OUTPUT ? inputCount : 0) + at.index; };
    for (const Clash &clash : plan_->clashes) {
        const size_t other = slotOf(clash.other), written = slotOf(clash.written);
        if (!overlap(other, written)) {
            continue;
        }
        ATB_REQUIRE(coincide(other, written), ERROR_INVALID_PARAM,
                    "{} is written and overlaps {} in memory; give it a buffer of its own", NameOf(written, signature),
                    NameOf(other, signature));
        ATB_REQUIRE(clash.mayCoincide, ERROR_INVALID_PARAM,
                    "{} is the same memory as {}, but it cannot be computed in place; give it a buffer of its own",
                    NameOf(written, signature), NameOf(other, signature));
    }
    const auto workspace = reinterpret_cast<uintptr_t>(recordedWorkspace_);
    for (size_t i = 0; i < slots_.size() && plan_->workspaceSize > 0; ++i) {
        ATB_REQUIRE(begin(i) == 0 || begin(i) >= workspace + plan_->workspaceSize ||
                        workspace >= begin(i) + slots_[i].dataSize,
                    ERROR_INVALID_PARAM, "the workspace overlaps {} in memory; give it a buffer of its own",
                    NameOf(i, signature));
    }
}

std::string Execution::NameOf(size_t index, const atb_py::Signature *signature) const
{
    const size_t inputCount = plan_->inputs.size();
    return TensorName(signature, index >= inputCount, index >= inputCount ? index - inputCount : index);
}

} // namespace atb
