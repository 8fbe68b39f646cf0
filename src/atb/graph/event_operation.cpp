// Records an event on the operation's stream, or makes the stream wait for one.
#include "atb/common_op_params.h"
#include "atb/core/plan_builder.h"
#include "atb/operation/op_param_funcs.h"
#include "atb/operation/operation_base.h"

namespace atb {
namespace {

using common::EventParam;

bool ParamCheck(const EventParam &param)
{
    ATB_CHECK(param.operatorType >= EventParam::UNDEFINED && param.operatorType <= EventParam::WAIT,
              "operatorType is " << param.operatorType << "; use UNDEFINED, RECORD or WAIT", return false);
    return true;
}

void RequireSuccess(aclError error)
{
    if (error != ACL_SUCCESS) {
        const char *text = aclGetRecentErrMsg();
        Fail(ERROR_CANN_ERROR, "{} (ACL error {})", text != nullptr ? text : "the runtime refused the event", error);
    }
}

void SubmitEvent(const EventParam &param, aclrtStream stream)
{
    ATB_REQUIRE(param.event != nullptr, ERROR_INVALID_PARAM, "event is null; make one with aclrtCreateEventWithFlag");
    if (param.operatorType == EventParam::RECORD) {
        RequireSuccess(aclrtRecordEvent(param.event, stream));
    } else {
        RequireSuccess(aclrtStreamWaitEvent(stream, param.event));
        RequireSuccess(aclrtResetEvent(param.event, stream));
    }
}

class EventOperation final : public OperationBase {
public:
    explicit EventOperation(const EventParam &param) : OperationBase("EventOperation"), param_(param) {}

    uint32_t GetInputNum() const override { return 0; }
    uint32_t GetOutputNum() const override { return 0; }
    const EventParam &GetParam() const { return param_; }
    void SetParam(const EventParam &param) { param_ = param; }

private:
    Status InferShapeImpl(const SVector<TensorDesc> & /*in*/, SVector<TensorDesc> & /*out*/) const override
    {
        return NO_ERROR;
    }

    std::shared_ptr<Runner> CreateRunner(Context & /*context*/) const override
    {
        return MakeRunner([param = param_](const SetupRequest &request) {
            PlanBuilder builder(request);
            if (param.operatorType != EventParam::UNDEFINED) {
                builder.Add(
                    {nullptr, [param](const Submission &submission) { SubmitEvent(param, submission.stream); }});
            }
            return builder.Finish();
        });
    }

    EventParam param_;
};

} // namespace

OPERATION_PARAM_FUNCS(EventOperation, common::EventParam)

} // namespace atb
