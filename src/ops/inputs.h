// What an operator's definition sees of its tensors.
#pragma once

#include <type_traits>

#include "ops/desc.h"
#include "signatures/signature.h"

namespace atb {

/// A tensor's name in the ini, or its position.
struct TensorKey {
    TensorKey(const char *tensorName) : name(tensorName) {}
    template <class Index, class = std::enable_if_t<std::is_integral_v<Index>>>
    TensorKey(Index position) : index(static_cast<size_t>(position))
    {
    }

    const char *name = nullptr;
    size_t index = 0;
};

class Inputs {
public:
    Inputs(const atb_py::Signature &signature, const SVector<TensorDesc> &descs);
    Inputs(const atb_py::Signature &signature, const VariantPack &pack);

    const Desc &operator[](TensorKey key) const { return inputs_.at(Index(key, false)); }
    size_t size() const { return inputs_.size(); }
    /// Whether this mode has the input and it is not empty.
    bool Has(const char *name) const;

    /// False in InferShape. What follows is for Setup alone.
    bool IsSetup() const { return pack_ != nullptr; }
    /// The output as the caller gave it.
    const Desc &Output(TensorKey key) const { return outputs_.at(Index(key, true)); }
    /// The values of a host input of any integer dtype.
    std::vector<int64_t> Host(TensorKey key) const;
    /// The input itself, for the modes whose `hostData` points to something other than values.
    const Tensor &Raw(TensorKey key) const { return pack_->inTensors[Index(key, false)]; }

    /// Throws unless a host input has its `hostData`.
    void RequireHostData(TensorKey key) const;

    /// Whether input that ATB would pass over is an error; see atb_py::RefuseUnusedInput.
    bool refusesUnused = false;

private:
    size_t Index(TensorKey key, bool isOutput) const;

    const atb_py::Signature &signature_;
    const VariantPack *pack_ = nullptr;
    std::vector<Desc> inputs_;
    std::vector<Desc> outputs_;
};

} // namespace atb
