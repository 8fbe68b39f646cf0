// Addcustom as ATB's clients see it: the element-wise sum of two int32 tensors of one shape.
#pragma once

#include "atb/infer_op_params.h"
#include "atb/operation/operation_base.h"

namespace atb {

class AddcustomOperation : public OperationBase {
public:
    explicit AddcustomOperation(const infer::AddcustomParam &param);

    uint32_t GetInputNum() const override { return 2; }
    uint32_t GetOutputNum() const override { return 1; }

protected:
    Status InferShapeImpl(const SVector<TensorDesc> &inTensorDescs, SVector<TensorDesc> &outTensorDescs) const override;
    Status InferShapeCheckImpl(const SVector<TensorDesc> &inTensorDescs) const override;
    Status SetupCheckImpl(const SVector<Tensor> &inTensors, const SVector<Tensor> &outTensors) const override;
    std::shared_ptr<Runner> CreateRunner(Context &context) const override;
    nlohmann::json GetParamJson() const override;

private:
    Status CheckOperands(const Dims &x, const Dims &y) const;
    Status CheckShapeOf(const char *name, const Dims &shape, const Dims &x) const;

    infer::AddcustomParam param_;
};

} // namespace atb
