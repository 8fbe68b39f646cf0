#include "atb/runner/ops_runner.h"

#include "atb/core/plan_builder.h"
#include "atb/utils.h"
#include "atb/utils/error.h"
#include "atb/utils/operation_util.h"
#include "atb/utils/tensor_check.h"
#include "mki/ascendc_launch.h"
#include "mki/base/operation_base.h"

namespace atb {
namespace {

using Role = atb_py::ascendc::GmRegion::Role;

Mki::Tensor ToMki(const Tensor &tensor)
{
    Mki::Tensor result;
    result.desc.dtype = static_cast<Mki::TensorDType>(tensor.desc.dtype);
    result.desc.format = static_cast<Mki::TensorFormat>(tensor.desc.format);
    for (uint64_t i = 0; i < tensor.desc.shape.dimNum; ++i) {
        result.desc.dims.push_back(tensor.desc.shape.dims[i]);
    }
    result.data = tensor.deviceData;
    result.hostData = tensor.hostData;
    result.dataSize = Utils::GetTensorSize(tensor);
    return result;
}

uint64_t BytesOf(const Mki::Tensor &tensor)
{
    return static_cast<uint64_t>(tensor.Numel()) * Mki::GetTensorElementSize(tensor.desc.dtype);
}

/// Takes each node through shape inference, kernel selection and tiling.
class KernelGraphPlanner {
public:
    KernelGraphPlanner(KernelGraph &graph, const Mki::Registry &registry, const SetupRequest &request)
        : graph_(graph), registry_(registry), builder_(request), internals_(graph.internalTensors.size())
    {
    }

    PlanBuilder &Builder() { return builder_; }

    void AddNode(const KernelGraphNode &node)
    {
        const std::string &name = node.opDesc.opName;
        const Mki::OperationBase *operation = registry_.FindOperation(name);
        ATB_REQUIRE(operation != nullptr, ERROR_INVALID_PARAM, "the runner names {}, which has no REG_OPERATION", name);
        const auto launchParam = std::make_unique<Mki::LaunchParam>();
        launchParam->SetParam(node.opDesc.specificParam);
        AddInputs(node, *launchParam);
        InferOutputs(node, *operation, *launchParam);

        ForgetErrors();
        const std::unique_ptr<Mki::Kernel> kernel(operation->GetBestKernel(*launchParam));
        ATB_REQUIRE(kernel != nullptr, ERROR_INVALID_PARAM, "no kernel fits: {}",
                    TakeReason(name, "GetBestKernel returned null for " + launchParam->ToString()));
        const Mki::Status status = kernel->Init(*launchParam);
        ATB_REQUIRE(status.Ok(), ERROR_INVALID_PARAM, "{}: {}", kernel->GetName(), Explain(name, status));
        AddLaunch(node, *kernel);
        if (!node.tilingCacheEnable) {
            builder_.ForbidReuse();
        }
    }

private:
    static std::string Explain(const std::string &who, const Mki::Status &status)
    {
        const std::string logged = TakeReason(who, status.Message());
        return logged == status.Message() || status.Message().empty() ? logged : status.Message() + ": " + logged;
    }

    static int IndexIn(const SVector<Mki::Tensor> &list, const Mki::Tensor *tensor)
    {
        const bool inside = !std::less<>()(tensor, list.begin()) && std::less<>()(tensor, list.end());
        return inside ? static_cast<int>(tensor - list.begin()) : -1;
    }

    Address AddressOf(const Mki::Tensor *tensor) const
    {
        if (const int index = IndexIn(graph_.internalTensors, tensor); index >= 0) {
            ATB_REQUIRE(internals_[index].space == Address::BUFFER, ERROR_INVALID_GRAPH,
                        "the runner reads internal tensor {} before any node writes it", index);
            return internals_[index];
        }
        if (const int index = IndexIn(graph_.inTensors, tensor); index >= 0 && tensor->dataSize > 0) {
            return {Address::INPUT, static_cast<uint32_t>(index)};
        }
        if (const int index = IndexIn(graph_.outTensors, tensor); index >= 0 && tensor->dataSize > 0) {
            return {Address::OUTPUT, static_cast<uint32_t>(index)};
        }
        return {};
    }

    static void AddInputs(const KernelGraphNode &node, Mki::LaunchParam &launchParam)
    {
        for (size_t i = 0; i < node.inTensors.size(); ++i) {
            ATB_REQUIRE(node.inTensors[i] != nullptr, ERROR_INVALID_PARAM, "input {} of a runner's node is null", i);
            Mki::Tensor tensor = *node.inTensors[i];
            if (i < node.inTensorViewFuncs.size() && node.inTensorViewFuncs[i]) {
                tensor.desc.dims.clear();
                node.inTensorViewFuncs[i](node.inTensors[i]->desc.dims, tensor.desc.dims);
                ATB_REQUIRE(tensor.Numel() == node.inTensors[i]->Numel(), ERROR_INVALID_TENSOR_DIM,
                            "the runner views {} as {}, which changes the element count", node.inTensors[i]->desc.dims,
                            tensor.desc.dims);
            }
            launchParam.AddInTensor(tensor);
        }
    }

    void InferOutputs(const KernelGraphNode &node, const Mki::OperationBase &operation, Mki::LaunchParam &launchParam)
    {
        for (const Mki::Tensor *tensor : node.outTensors) {
            ATB_REQUIRE(tensor != nullptr, ERROR_INVALID_PARAM, "an output of a runner's node is null");
            launchParam.AddOutTensor(*tensor);
        }
        if (node.inferShapePreFunc) {
            node.inferShapePreFunc(launchParam);
        }
        ForgetErrors();
        const Mki::Status status = operation.InferShape(launchParam, launchParam.GetOutTensors());
        ATB_REQUIRE(status.Ok(), ERROR_RT_FAIL, "the kernel's shape rule failed: {}",
                    Explain(operation.GetName(), status));
        ATB_REQUIRE(launchParam.GetOutTensorCount() == node.outTensors.size(), ERROR_RT_FAIL,
                    "{} has {} outputs, but the runner's node lists {}", operation.GetName(),
                    launchParam.GetOutTensorCount(), node.outTensors.size());

        for (size_t i = 0; i < node.outTensors.size(); ++i) {
            Mki::Tensor &inferred = launchParam.GetOutTensor(i);
            Mki::Tensor &target = *node.outTensors[i];
            inferred.dataSize = BytesOf(inferred);
            if (const int index = IndexIn(graph_.internalTensors, &target); index >= 0) {
                if (internals_[index].space != Address::BUFFER) {
                    internals_[index] = builder_.NewBuffer(0);
                }
                builder_.Grow(internals_[index], inferred.dataSize);
                target = inferred;
            }
            // A kernel that worked on views may give the same bytes another shape.
            ATB_REQUIRE(inferred.dataSize == target.dataSize, ERROR_INVALID_PARAM, "{} is {}, but the kernel writes {}",
                        NameOf(&target), target.ToString(), inferred.ToString());
        }
    }

    std::string NameOf(const Mki::Tensor *tensor) const
    {
        const Address address = AddressOf(tensor);
        if (address.space == Address::INPUT || address.space == Address::OUTPUT) {
            return Format("{} {}", address.space == Address::INPUT ? "input" : "output", address.index);
        }
        const int index = IndexIn(graph_.internalTensors, tensor);
        return index >= 0 ? Format("internal tensor {}", index) : "an empty tensor";
    }

    void AddLaunch(const KernelGraphNode &node, const Mki::Kernel &kernel)
    {
        Step step;
        std::vector<Mki::AscendCLaunch::Operand> operands;
        for (const auto &[tensors, role] :
             {std::pair(&node.inTensors, Role::INPUT), {&node.outTensors, Role::OUTPUT}}) {
            for (const Mki::Tensor *tensor : *tensors) {
                step.operands.push_back(AddressOf(tensor));
                const bool absent = step.operands.back().space == Address::ABSOLUTE;
                operands.push_back({NameOf(tensor), absent ? 0 : tensor->dataSize, role});
            }
        }
        // Kernels may rely on the scratch regions being consecutive.
        const Address scratch = builder_.NewBuffer(0);
        uint64_t scratchBytes = 0;
        for (const uint64_t bytes : kernel.GetKernelInfo().GetScratchSizes()) {
            step.operands.push_back(scratch + scratchBytes);
            operands.push_back({"workspace", bytes, Role::WORKSPACE});
            scratchBytes += bytes;
            builder_.Grow(scratch, std::max(bytes, scratchBytes)); // The sum may wrap.
        }
        const bool isBuiltIn = &registry_ == &Mki::ModuleRegistry();
        for (size_t i = node.inTensors.size(); !isBuiltIn && i < step.operands.size(); ++i) {
            step.partlyWritten.push_back(static_cast<uint32_t>(i));
        }
        try {
            step.launch = std::make_shared<Mki::AscendCLaunch>(kernel, std::move(operands));
        } catch (const std::invalid_argument &error) {
            Fail(ERROR_INVALID_PARAM, "{}: {}", kernel.GetName(), error.what());
        }
        builder_.Add(std::move(step));
    }

    KernelGraph &graph_;
    const Mki::Registry &registry_;
    PlanBuilder builder_;
    std::vector<Address> internals_;
};

} // namespace

OpsRunner::OpsRunner(const std::string &name, const Mki::Registry &registry) : Runner(name), registry_(registry) {}

Status OpsRunner::SetupKernelGraph(const OpsTensorPack & /*opsTensorPack*/) { return NO_ERROR; }
Status OpsRunner::ModifyKernelGraph(const OpsTensorPack & /*opsTensorPack*/) { return NO_ERROR; }

void OpsRunner::DescribeGraph(const SetupRequest &request)
{
    const SVector<Tensor> &inputs = request.pack.inTensors;
    const auto pack = std::make_unique<OpsTensorPack>();
    for (const Tensor &tensor : inputs) {
        pack->inTensors.push_back(ToMki(tensor));
    }
    for (const Tensor &tensor : request.pack.outTensors) {
        pack->outTensors.push_back(ToMki(tensor));
    }

    if (!described_ || !TensorCheck::SameDescs(inputs, describedFor_)) {
        described_ = false;
        CallHook(GetName(), "SetupKernelGraph", [&] { return SetupKernelGraph(*pack); });
        OperationUtil::InTensorsToInTensorDescs(inputs, describedFor_);
        described_ = true;
    }
    ATB_REQUIRE(kernelGraph_.inTensors.size() == inputs.size() &&
                    kernelGraph_.outTensors.size() == pack->outTensors.size(),
                ERROR_INVALID_PARAM,
                "{} sizes its kernel graph for {} inputs and {} outputs; the operation has {} and {}", GetName(),
                kernelGraph_.inTensors.size(), kernelGraph_.outTensors.size(), inputs.size(), pack->outTensors.size());
    std::copy(pack->inTensors.begin(), pack->inTensors.end(), kernelGraph_.inTensors.begin());
    std::copy(pack->outTensors.begin(), pack->outTensors.end(), kernelGraph_.outTensors.begin());
    if (needKernelGraphModify_) {
        CallHook(GetName(), "ModifyKernelGraph", [&] { return ModifyKernelGraph(*pack); });
    }
}

PlanPtr OpsRunner::Setup(const SetupRequest &request)
{
    DescribeGraph(request);
    KernelGraphPlanner planner(kernelGraph_, registry_, request);
    for (const KernelGraphNode &node : kernelGraph_.nodes) {
        planner.AddNode(node);
    }
    if (needKernelGraphModify_) {
        planner.Builder().ForbidReuse();
    }
    return planner.Builder().Finish();
}

} // namespace atb
