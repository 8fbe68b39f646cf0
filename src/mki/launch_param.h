// What a kernel is asked to do: a parameter and tensors.
#pragma once

#include "mki/tensor.h"
#include "mki/utils/any/any.h"

#pragma GCC visibility push(default)
namespace Mki {

class LaunchParam {
public:
    void SetParam(const Any &param) { param_ = param; }
    const Any &GetParam() const { return param_; }
    template <class T> const T &GetParam() const { return AnyCast<T>(param_); }

    void AddInTensor(const Tensor &tensor) { inTensors_.push_back(tensor); }
    size_t GetInTensorCount() const { return inTensors_.size(); }
    Tensor &GetInTensor(size_t index) { return inTensors_.at(index); }
    const Tensor &GetInTensor(size_t index) const { return inTensors_.at(index); }
    SVector<Tensor> &GetInTensors() { return inTensors_; }
    const SVector<Tensor> &GetInTensors() const { return inTensors_; }

    void AddOutTensor(const Tensor &tensor) { outTensors_.push_back(tensor); }
    size_t GetOutTensorCount() const { return outTensors_.size(); }
    Tensor &GetOutTensor(size_t index) { return outTensors_.at(index); }
    const Tensor &GetOutTensor(size_t index) const { return outTensors_.at(index); }
    SVector<Tensor> &GetOutTensors() { return outTensors_; }
    const SVector<Tensor> &GetOutTensors() const { return outTensors_; }

    std::string ToString() const
    {
        std::string text = "inputs:";
        for (const Tensor &tensor : inTensors_) {
            text += " (" + tensor.ToString() + ")";
        }
        text += " outputs:";
        for (const Tensor &tensor : outTensors_) {
            text += " (" + tensor.ToString() + ")";
        }
        return text;
    }

private:
    Any param_;
    SVector<Tensor> inTensors_;
    SVector<Tensor> outTensors_;
};

} // namespace Mki
#pragma GCC visibility pop
