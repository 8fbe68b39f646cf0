#include "atb/operation/common_checks.h"

#include "atb/utils/error.h"
#include "atb/utils/tensor_check.h"

namespace atb {
namespace {

constexpr uint64_t MAX_TENSOR_BYTES = uint64_t{256} << 30;

/// A tensor that is not empty, with its lists of accepted dtypes and formats.
struct Given {
    const atb_py::TensorInfo *info;
    const TensorDesc *desc;
};

std::string Join(const std::vector<std::string> &items, const char *lastSeparator)
{
    std::string text;
    for (size_t i = 0; i < items.size(); ++i) {
        text += (i == 0 ? "" : i + 1 == items.size() ? lastSeparator : ", ") + items[i];
    }
    return text;
}

std::string DescribeType(aclDataType dtype, aclFormat format, bool showFormat)
{
    return showFormat || format != ACL_FORMAT_ND ? Format("{} {}", dtype, format) : Format("{}", dtype);
}

class Checker {
public:
    explicit Checker(const TensorRules &rules) : rules_(rules) {}

    void CheckCount(bool isOutput, size_t count) const
    {
        const uint32_t wanted = isOutput ? rules_.operation.GetOutputNum() : rules_.operation.GetInputNum();
        const char *kind = isOutput ? "output" : "input";
        const auto *slots = SlotsOf(isOutput);
        ATB_REQUIRE(slots == nullptr || slots->size() == wanted, ERROR_INVALID_TENSOR_INI_MATCH,
                    "it has {} {}s, but the ini's section [{}] lists {}", wanted, kind, rules_.signature->section->key,
                    slots->size());
        if (count == wanted) {
            return;
        }
        std::vector<std::string> names;
        for (size_t i = 0; slots != nullptr && i < wanted; ++i) {
            names.emplace_back((*slots)[i].info->name);
        }
        Fail(ERROR_INVALID_IN_TENSOR_NUM, "got {} {}{}, but it takes {}{}", count, kind, count == 1 ? "" : "s", wanted,
             names.empty() ? "" : " (" + Join(names, ", ") + ")");
    }

    void CheckTensor(bool isOutput, size_t index, const TensorDesc &desc, bool isEmpty)
    {
        const auto *slots = SlotsOf(isOutput);
        const atb_py::TensorInfo *info = slots != nullptr ? (*slots)[index].info : nullptr;
        if (isEmpty && (rules_.anyMayBeEmpty || (info != nullptr && info->optional))) {
            return;
        }
        const auto name = [&] { return TensorName(rules_.signature, isOutput, index); };
        ATB_REQUIRE(desc.shape.dimNum >= 1 && desc.shape.dimNum <= MAX_DIM, ERROR_INVALID_TENSOR_DIM,
                    "{} has rank {}{}; use rank 1 to 8", name(), desc.shape.dimNum,
                    desc.shape.dimNum == 0 ? " (it is absent or a scalar)" : "");
        const uint64_t bytes = Utils::GetTensorSize(desc);
        ATB_REQUIRE(bytes > 0 && bytes <= MAX_TENSOR_BYTES, ERROR_INVALID_TENSOR_SIZE,
                    "{} is {}; it needs extents of at least 1, a dtype of whole bytes, and at most 256 GiB", name(),
                    desc);
        if (info != nullptr) {
            given_.push_back({info, &desc});
        }
    }

    /// Narrows the columns tensor by tensor, so that the error can name the first one that fits none.
    void CheckColumns() const
    {
        std::vector<uint32_t> columns;
        for (uint32_t i = 0; !given_.empty() && i < rules_.signature->section->columnCount; ++i) {
            columns.push_back(i);
        }
        std::vector<const Given *> narrowing;
        for (const Given &tensor : given_) {
            const auto misfit = [&](uint32_t column) {
                return tensor.info->dtypes[column] != tensor.desc->dtype ||
                       tensor.info->formats[column] != tensor.desc->format;
            };
            if (std::all_of(columns.begin(), columns.end(), misfit)) {
                FailColumns(tensor, columns, narrowing);
            }
            if (const auto end = std::remove_if(columns.begin(), columns.end(), misfit); end != columns.end()) {
                columns.erase(end, columns.end());
                narrowing.push_back(&tensor);
            }
        }
    }

private:
    const std::vector<atb_py::TensorSlot> *SlotsOf(bool isOutput) const
    {
        if (rules_.signature == nullptr) {
            return nullptr;
        }
        return isOutput ? &rules_.signature->outputs : &rules_.signature->inputs;
    }

    [[noreturn]] static void FailColumns(const Given &tensor, const std::vector<uint32_t> &columns,
                                         const std::vector<const Given *> &narrowing)
    {
        const bool showFormat = tensor.desc->format != ACL_FORMAT_ND;
        std::vector<std::string> accepted;
        for (const uint32_t column : columns) {
            std::string type = DescribeType(tensor.info->dtypes[column], tensor.info->formats[column], showFormat);
            if (std::find(accepted.begin(), accepted.end(), type) == accepted.end()) {
                accepted.push_back(std::move(type));
            }
        }
        std::vector<std::string> earlier;
        for (const Given *other : narrowing) {
            earlier.push_back(other->info->name + (" " + DescribeType(other->desc->dtype, other->desc->format, false)));
        }
        Fail(ERROR_INVALID_TENSOR_INI_MATCH, "{} is {}; {}it must be {}", tensor.info->name,
             DescribeType(tensor.desc->dtype, tensor.desc->format, false),
             earlier.empty() ? "" : "with " + Join(earlier, " and ") + " ", Join(accepted, " or "));
    }

    const TensorRules &rules_;
    std::vector<Given> given_;
};

} // namespace

void CheckInferInputs(const TensorRules &rules, const SVector<TensorDesc> &inputs)
{
    Checker checker(rules);
    checker.CheckCount(false, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        checker.CheckTensor(false, i, inputs[i], TensorCheck::IsEmptyTensor(inputs[i]));
    }
    checker.CheckColumns();
}

void CheckSetupTensors(const TensorRules &rules, const VariantPack &pack)
{
    Checker checker(rules);
    checker.CheckCount(false, pack.inTensors.size());
    checker.CheckCount(true, pack.outTensors.size());
    for (const bool isOutput : {false, true}) {
        const SVector<Tensor> &tensors = isOutput ? pack.outTensors : pack.inTensors;
        for (size_t i = 0; i < tensors.size(); ++i) {
            checker.CheckTensor(isOutput, i, tensors[i].desc, TensorCheck::IsEmptyTensor(tensors[i]));
        }
    }
    checker.CheckColumns();
}

std::string TensorName(const atb_py::Signature *signature, bool isOutput, size_t index)
{
    if (signature != nullptr) {
        const auto &slots = isOutput ? signature->outputs : signature->inputs;
        if (index < slots.size()) {
            return slots[index].info->name;
        }
    }
    return Format("{} {}", isOutput ? "output" : "input", index);
}

} // namespace atb
