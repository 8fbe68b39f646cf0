// Where an operator's definition lists the host kernels that carry it out.
#pragma once

#include <typeinfo>

#include "atb/core/plan_builder.h"
#include "ops/inputs.h"

namespace atb {

/// A kernel's tensor: one of the operator's, by name, or what KernelPlan has made.
struct Operand {
    /// A name that this mode lacks, or an empty tensor, reaches the kernel as null; so does `{}` in a list of several.
    Operand(const char *tensorName = "") : name(tensorName) {}
    Operand(const char *tensorName, const Address &at, const Tensor &value)
        : name(tensorName), resolved(true), address(at), tensor(value)
    {
    }

    const char *name;
    bool resolved = false;
    Address address;
    Tensor tensor;
};

using Operands = std::vector<Operand>;

class KernelPlan {
public:
    KernelPlan(const SetupRequest &request, const atb_py::Signature &signature);

    /// Runs `kernel` for `blocks` blocks, after the kernels added before it have ended without a fault.
    /// op_list.yaml must list it under this operator, and `tiling` must be of the type that ATB_HOST_KERNEL names.
    template <class Tiling>
    void Add(const char *kernel, Tiling tiling, int64_t blocks, const Operands &inputs, const Operands &outputs)
    {
        AddKernel(kernel, std::make_shared<const Tiling>(std::move(tiling)), typeid(Tiling), blocks, inputs, outputs);
    }

    /// Runs one block of a kernel that cannot fail, on host inputs that may be on the device too. It gets their copies
    /// there, or null.
    template <class Tiling>
    void AddForDeviceCopies(const char *kernel, Tiling tiling, const Operands &inputs, const Operands &outputs)
    {
        AddUnchecked(
            MakeStep(kernel, std::make_shared<const Tiling>(std::move(tiling)), typeid(Tiling), 1, inputs, outputs));
    }

    /// Runs another operator as a part of this one.
    template <class Param> void AddOperation(const Param &param, const Operands &inputs, const Operands &outputs)
    {
        Operation *operation = nullptr;
        CallHook(request_.name, "CreateOperation", [&] { return CreateOperation(param, &operation); });
        AddPart(std::unique_ptr<Operation>(operation), inputs, outputs);
    }

    /// Runs the launch that `issue` makes at each Execute.
    void AddIssued(Issuer issue, const Operands &operands);

    /// A tensor in the workspace, with undefined contents.
    Operand Temp(const TensorDesc &desc);
    /// Another descriptor for an operand's memory, from `byteOffset` on.
    Operand View(const Operand &operand, const TensorDesc &desc, int64_t byteOffset = 0) const;
    /// Device memory that is known at Setup and is not in the pack.
    Operand External(const char *name, const Tensor &tensor);

    /// An output may not be given an input's buffer, unless the signature has it in place or one of these is called.
    void AllowAliasing() { anyMayAlias_ = true; }
    void AllowAliasing(const char *output, const char *input);

    /// For an input that the signature marks as strided: how far into its buffer the kernels read.
    void RequireBytes(const char *input, int64_t bytes);
    /// Makes every Setup plan afresh.
    void ForbidReuse() { builder_.ForbidReuse(); }

    PlanPtr Finish();

private:
    Operand Resolve(const Operand &operand) const;
    /// Resolves an operand of the next step.
    Operand Use(const Operand &operand);
    void AddInPlaceCopies();
    void AddKernel(const char *kernel, std::shared_ptr<const void> tiling, const std::type_info &tilingType,
                   int64_t blocks, const Operands &inputs, const Operands &outputs);
    Step MakeStep(const char *kernel, std::shared_ptr<const void> tiling, const std::type_info &tilingType,
                  int64_t blocks, const Operands &inputs, const Operands &outputs);
    /// Adds a kernel's step so that Execute does not ask for its inputs to be on the device.
    void AddUnchecked(Step step);
    void AddPart(std::unique_ptr<Operation> operation, const Operands &inputs, const Operands &outputs);

    const SetupRequest &request_;
    const atb_py::Signature &signature_;
    PlanBuilder builder_;
    /// They wait for the first step that has an output, so that a check of indices leaves the outputs untouched.
    std::vector<Step> inPlaceCopies_;
    bool anyMayAlias_ = false;
    std::vector<std::pair<int, int>> aliases_; // Output and input.
};

} // namespace atb
