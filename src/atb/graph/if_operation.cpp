// Runs one of two operations, chosen at Setup by a callback.
#include <optional>

#include "atb/common_op_params.h"
#include "atb/core/plan_builder.h"
#include "atb/graph/nested_operation.h"
#include "atb/operation/op_param_funcs.h"

namespace atb {
namespace {

class IfOperation final : public OperationBase, public Container {
public:
    explicit IfOperation(const common::IfCondParam &param)
        : OperationBase("IfOperation"), param_(param), a_(*param.opA), b_(*param.opB),
          depth_(std::max(DepthAround(*param.opA), DepthAround(*param.opB)))
    {
    }

    uint32_t GetInputNum() const override { return a_->GetInputNum(); }
    uint32_t GetOutputNum() const override { return a_->GetOutputNum(); }
    uint32_t Depth() const override { return depth_; }
    uint64_t Revision() const override { return OperationBase::Revision() + a_.Revision() + b_.Revision(); }

private:
    bool IsContainer() const override { return true; }

    Status InferShapeImpl(const SVector<TensorDesc> &in, SVector<TensorDesc> &out) const override
    {
        a_.Infer(in, out, false);
        return NO_ERROR;
    }

    std::shared_ptr<Runner> CreateRunner(Context & /*context*/) const override
    {
        return MakeRunner([this, takesA = std::optional<bool>()](const SetupRequest &request) mutable {
            if (!request.isNode || !takesA) {
                takesA = param_.handle(param_.userData);
            }
            return PlanBranch(*takesA ? a_ : b_, request);
        });
    }

    static PlanPtr PlanBranch(const NestedOperation &branch, const SetupRequest &request)
    {
        PlanBuilder builder(request);
        try {
            // Not as a node: the outputs were inferred by opA, so the branch's own Setup checks must see them.
            const PlanPtr plan = branch.PlanFor(request.pack, request.context, false);
            builder.Splice(*plan, AddressesOf(Address::INPUT, request.pack.inTensors.size()),
                           AddressesOf(Address::OUTPUT, request.pack.outTensors.size()), branch.StreamId(), "");
        } catch (const Error &error) {
            Fail(error.status, "branch {}: {}", branch->GetName(), error.what());
        }
        if (!request.isNode) {
            builder.ForbidReuse();
        }
        return builder.Finish();
    }

    common::IfCondParam param_;
    NestedOperation a_;
    NestedOperation b_;
    uint32_t depth_;
};

} // namespace

template <> Status CreateOperation(const common::IfCondParam &opParam, Operation **operation)
{
    return Guard("IfOperation", ERROR_INTERNAL_ERROR, [&] {
        ATB_REQUIRE(operation != nullptr, ERROR_INVALID_PARAM, "the result pointer is null");
        ATB_REQUIRE(IsZeroed(opParam.rsv), ERROR_INVALID_PARAM, RSV_RULE);
        const Operation *a = opParam.opA;
        const Operation *b = opParam.opB;
        ATB_REQUIRE(opParam.userData != nullptr && opParam.handle != nullptr && a != nullptr && b != nullptr,
                    ERROR_INVALID_PARAM, "userData, handle, opA and opB must all be set");
        ATB_REQUIRE(a->GetInputNum() == b->GetInputNum() && a->GetOutputNum() == b->GetOutputNum(), ERROR_INVALID_PARAM,
                    "opA has {} inputs and {} outputs, but opB has {} and {}; they must agree", a->GetInputNum(),
                    a->GetOutputNum(), b->GetInputNum(), b->GetOutputNum());
        *operation = new IfOperation(opParam);
    });
}

} // namespace atb
