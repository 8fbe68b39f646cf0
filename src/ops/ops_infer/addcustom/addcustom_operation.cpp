#include "addcustom_operation.h"

#include <algorithm>

#include "addcustom_ops_runner.h"
#include "atb/operation/atb_operation_ir_cfg.h"
#include "atb/operation/op_param_funcs.h"
#include "atb/utils/log.h"
#include "atb/utils/param_to_json.h"
#include "atb/utils/singleton.h"

namespace atb {
namespace {

std::string ShapeText(const Dims &shape)
{
    std::string text = "[";
    for (uint64_t i = 0; i < shape.dimNum; ++i) {
        text += (i == 0 ? "" : ", ") + std::to_string(shape.dims[i]);
    }
    return text + "]";
}

} // namespace

template <> Status CreateOperation(const infer::AddcustomParam &opParam, Operation **operation)
{
    ATB_CHECK(operation != nullptr, "AddcustomOperation: the result pointer is null", return ERROR_INVALID_PARAM);
    OP_PARAM_RSV_CHECK(opParam);
    *operation = new (std::nothrow) AddcustomOperation(opParam);
    return *operation != nullptr ? NO_ERROR : ERROR_OUT_OF_HOST_MEMORY;
}

template <> nlohmann::json OpParamToJson(const infer::AddcustomParam &opParam)
{
    return {{"addcustomDim", opParam.addcustomDim}};
}

AddcustomOperation::AddcustomOperation(const infer::AddcustomParam &param)
    : OperationBase("AddcustomOperation"), param_(param)
{
    operationIr_ = GetSingleton<AtbOperationIrCfg>().GetOperationIr("AddcustomOperation");
}

Status AddcustomOperation::InferShapeImpl(const SVector<TensorDesc> &inTensorDescs,
                                          SVector<TensorDesc> &outTensorDescs) const
{
    outTensorDescs[0] = inTensorDescs[0];
    return NO_ERROR;
}

Status AddcustomOperation::InferShapeCheckImpl(const SVector<TensorDesc> &inTensorDescs) const
{
    return CheckOperands(inTensorDescs[0].shape, inTensorDescs[1].shape);
}

Status AddcustomOperation::SetupCheckImpl(const SVector<Tensor> &inTensors, const SVector<Tensor> &outTensors) const
{
    const Dims &x = inTensors[0].desc.shape;
    const Status status = CheckOperands(x, inTensors[1].desc.shape);
    return status != NO_ERROR ? status : CheckShapeOf("output", outTensors[0].desc.shape, x);
}

std::shared_ptr<Runner> AddcustomOperation::CreateRunner(Context & /*context*/) const
{
    return std::make_shared<AddcustomOpsRunner>(param_);
}

nlohmann::json AddcustomOperation::GetParamJson() const { return OpParamToJson(param_); }

Status AddcustomOperation::CheckOperands(const Dims &x, const Dims &y) const
{
    if (const Status status = CheckShapeOf("y", y, x); status != NO_ERROR) {
        return status;
    }
    const auto rank = static_cast<int64_t>(x.dimNum);
    ATB_CHECK(param_.addcustomDim >= -rank && param_.addcustomDim < rank,
              GetLogPrefix() << "addcustomDim is " << param_.addcustomDim << ", but x has shape " << ShapeText(x)
                             << "; use " << -rank << " to " << rank - 1,
              return ERROR_INVALID_PARAM);
    return NO_ERROR;
}

Status AddcustomOperation::CheckShapeOf(const char *name, const Dims &shape, const Dims &x) const
{
    ATB_CHECK(std::equal(shape.dims, shape.dims + shape.dimNum, x.dims, x.dims + x.dimNum),
              GetLogPrefix() << name << " has shape " << ShapeText(shape) << "; it must be " << ShapeText(x)
                             << ", the shape of x",
              return ERROR_INVALID_TENSOR_DIM);
    return NO_ERROR;
}

} // namespace atb
