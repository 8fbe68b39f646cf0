#include "ops/inputs.h"

namespace atb {
namespace {

template <class T> std::vector<int64_t> Widen(const Tensor &tensor)
{
    const T *values = static_cast<const T *>(tensor.hostData);
    return {values, values + Utils::GetTensorNumel(tensor)};
}

} // namespace

Inputs::Inputs(const atb_py::Signature &signature, const SVector<TensorDesc> &descs) : signature_(signature)
{
    inputs_.reserve(descs.size());
    for (size_t i = 0; i < descs.size(); ++i) {
        inputs_.emplace_back(descs[i], signature.inputs[i].info->name);
    }
}

Inputs::Inputs(const atb_py::Signature &signature, const VariantPack &pack) : signature_(signature), pack_(&pack)
{
    inputs_.reserve(pack.inTensors.size());
    for (size_t i = 0; i < pack.inTensors.size(); ++i) {
        inputs_.emplace_back(pack.inTensors[i].desc, signature.inputs[i].info->name);
    }
    for (size_t i = 0; i < pack.outTensors.size(); ++i) {
        outputs_.emplace_back(pack.outTensors[i].desc, signature.outputs[i].info->name);
    }
}

size_t Inputs::Index(TensorKey key, bool isOutput) const
{
    if (key.name == nullptr) {
        return key.index;
    }
    const int index = isOutput ? signature_.FindOutput(key.name) : signature_.FindInput(key.name);
    ATB_REQUIRE(index >= 0, ERROR_INTERNAL_ERROR, "this mode has no {} called {}", isOutput ? "output" : "input",
                key.name);
    return static_cast<size_t>(index);
}

bool Inputs::Has(const char *name) const
{
    const int index = signature_.FindInput(name);
    return index >= 0 && !inputs_[index].IsEmpty();
}

void Inputs::RequireHostData(TensorKey key) const
{
    const Desc &desc = (*this)[key];
    ATB_REQUIRE(desc.IsEmpty() || Raw(key).hostData != nullptr, ERROR_INVALID_PARAM,
                "{} is read on the host during Setup, but has no hostData; in a graph it must be one of the inputs",
                desc.name);
}

std::vector<int64_t> Inputs::Host(TensorKey key) const
{
    const Desc &desc = (*this)[key];
    // The plan cache compares only the inputs that the signature marks.
    ATB_REQUIRE(IsSetup() && signature_.inputs[Index(key, false)].onHost, ERROR_INTERNAL_ERROR,
                "{} has host values only in Setup, and only if the signature says so", desc.name);
    RequireHostData(key);
    if (desc.IsEmpty()) {
        return {};
    }
    switch (desc.dtype) {
    case ACL_INT32:
        return Widen<int32_t>(Raw(key));
    case ACL_UINT32:
        return Widen<uint32_t>(Raw(key));
    case ACL_INT64:
        return Widen<int64_t>(Raw(key));
    default:
        Fail(ERROR_INVALID_TENSOR_INI_MATCH, "{} is {}; it must be int32, uint32 or int64", desc.name, desc.dtype);
    }
}

} // namespace atb
