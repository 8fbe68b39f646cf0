#include "atb/core/plan_builder.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "atb/core/workspace_planner.h"
#include "atb/utils.h"
#include "atb/utils/error.h"
#include "signatures/signature.h"

namespace atb {
namespace {

/// Every Execute checks the clashes, and a graph's nodes bring the same ones many times.
void RemoveRepeats(std::vector<Clash> &clashes)
{
    const auto key = [](const Clash &clash) {
        return std::tie(clash.written.space, clash.written.index, clash.other.space, clash.other.index,
                        clash.mayCoincide);
    };
    std::sort(clashes.begin(), clashes.end(), [&](const Clash &a, const Clash &b) { return key(a) < key(b); });
    const auto same = [&](const Clash &a, const Clash &b) { return key(a) == key(b); };
    clashes.erase(std::unique(clashes.begin(), clashes.end(), same), clashes.end());
}

} // namespace

PlanBuilder::PlanBuilder(const SetupRequest &request) : pack_(request.pack), signature_(request.signature)
{
    plan_.name = request.name;
    plan_.inputs.resize(pack_.inTensors.size());
    if (signature_ != nullptr) {
        KeepWrittenInputsApart(*signature_);
    }
}

void PlanBuilder::KeepWrittenInputsApart(const atb_py::Signature &signature)
{
    const auto &inputs = signature.inputs, &outputs = signature.outputs;
    for (uint32_t written = 0; written < inputs.size(); ++written) {
        // An input that has an in-place output is written through that, which has clashes of its own.
        const auto isInPlace = [&](const auto &output) { return output.inPlaceOf == static_cast<int>(written); };
        if (!inputs[written].written || std::any_of(outputs.begin(), outputs.end(), isInPlace)) {
            continue;
        }
        for (uint32_t other = 0; other < inputs.size(); ++other) {
            // A model with a single cache gives it to BlockCopy twice, which only repeats the same copies.
            const bool mayCoincide = inputs[other].written && plan_.name == "BlockCopyOperation";
            if (other != written && !inputs[other].onHost) {
                KeepApart({Address::INPUT, other}, {Address::INPUT, written}, mayCoincide);
            }
        }
    }
}

void PlanBuilder::RememberHostValues(const atb_py::Signature &signature)
{
    for (uint32_t i = 0; i < signature.inputs.size(); ++i) {
        const auto *first = static_cast<const uint8_t *>(pack_.inTensors[i].hostData);
        if (signature.inputs[i].onHost && !signature.inputs[i].asList && first != nullptr) {
            const uint64_t size = Utils::GetTensorSize(pack_.inTensors[i]);
            plan_.hostValues.push_back({{Address::INPUT, i}, {first, first + size}});
        }
    }
}

Address PlanBuilder::NewBuffer(uint64_t bytes)
{
    bufferSizes_.push_back(bytes);
    return {Address::BUFFER, static_cast<uint32_t>(bufferSizes_.size() - 1)};
}

void PlanBuilder::Grow(const Address &buffer, uint64_t bytes)
{
    bufferSizes_[buffer.index] = std::max(bufferSizes_[buffer.index], bytes);
}

void PlanBuilder::Add(Step step)
{
    if (step.operation.empty()) {
        step.operation = plan_.name;
    }
    plan_.steps.push_back(std::move(step));
}

void PlanBuilder::Splice(const Plan &part, const std::vector<Address> &inputs, const std::vector<Address> &outputs,
                         uint32_t streamId, const std::string &node)
{
    const Address workspace = part.workspaceSize > 0 ? NewBuffer(part.workspaceSize) : Address{};
    for (Step step : part.steps) {
        for (Address &operand : step.operands) {
            if (operand.space == Address::WORKSPACE) {
                operand = workspace + operand.offset;
            } else if (operand.space != Address::ABSOLUTE) {
                operand = (operand.space == Address::INPUT ? inputs : outputs)[operand.index] + operand.offset;
            }
        }
        step.streamId = step.streamId != 0 ? step.streamId : streamId;
        step.node = node.empty() || step.node.empty() ? node + step.node : node + "/" + step.node;
        plan_.steps.push_back(std::move(step));
    }
    const auto outer = [&](const Address &at) { return (at.space == Address::INPUT ? inputs : outputs)[at.index]; };
    for (const Clash &clash : part.clashes) {
        KeepApart(outer(clash.other), outer(clash.written), clash.mayCoincide);
    }
    for (const HostValues &values : part.hostValues) {
        if (const Address input = outer(values.input); input.space == Address::INPUT) {
            plan_.hostValues.push_back({input + values.input.offset, values.bytes});
        }
    }
    const bool isGraph = !part.steps.empty() && !part.steps.front().node.empty();
    for (uint32_t i = 0; isGraph && i < outputs.size(); ++i) {
        KeepLaterReadsApart(part, inputs, i, outputs[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (part.inputs[i].stridedBytes == 0) {
            continue;
        }
        RequireBytes(inputs[i], part.inputs[i].stridedBytes);
        if (inputs[i].space == Address::INPUT) {
            // Other steps may read the same input as its descriptor has it.
            RequireBytes({Address::INPUT, inputs[i].index}, Utils::GetTensorSize(pack_.inTensors[inputs[i].index]));
        }
    }
    plan_.reusable = plan_.reusable && part.reusable;
}

/// An inner graph writes its output to an input of this one. Its later nodes must not read that under another name.
void PlanBuilder::KeepLaterReadsApart(const Plan &graph, const std::vector<Address> &inputs, uint32_t output,
                                      const Address &written)
{
    const auto isWritten = [&](const Address &input) { return input.SameTensor(written); };
    if (written.space != Address::INPUT || std::any_of(inputs.begin(), inputs.end(), isWritten)) {
        return;
    }
    const Step *writer = nullptr;
    for (const Step &step : graph.steps) {
        const bool mayFollow = graph.streamIds.size() > 1 || (writer != nullptr && writer->node != step.node);
        for (const Address &operand : step.operands) {
            if (operand.space == Address::INPUT && mayFollow) {
                KeepApart(inputs[operand.index], written);
            } else if (writer == nullptr && operand.SameTensor({Address::OUTPUT, output})) {
                writer = &step;
            }
        }
    }
}

void PlanBuilder::KeepApart(const Address &other, const Address &written, bool mayCoincide)
{
    if (other.space == Address::ABSOLUTE || written.space == Address::ABSOLUTE) {
        return;
    }
    if (other.SameTensor(written)) {
        ATB_REQUIRE(mayCoincide || other.offset != written.offset, ERROR_INVALID_PARAM,
                    "it cannot work in place; give the output a tensor of its own");
        return;
    }
    const auto isCallers = [](const Address &at) { return at.space == Address::INPUT || at.space == Address::OUTPUT; };
    // Execute holds every output to the weaker rule anyway.
    const bool isImplied = mayCoincide && (other.space == Address::OUTPUT || written.space == Address::OUTPUT);
    if (isCallers(other) && isCallers(written) && !isImplied) {
        plan_.clashes.push_back({other, written, mayCoincide});
    }
}

void PlanBuilder::RequireBytes(const Address &input, uint64_t bytes)
{
    const uint64_t end = input.offset + bytes;
    if (input.space == Address::INPUT) {
        plan_.inputs[input.index].stridedBytes = std::max(plan_.inputs[input.index].stridedBytes, end);
    } else if (input.space != Address::ABSOLUTE) {
        const uint64_t size = input.space == Address::BUFFER ? bufferSizes_[input.index]
                                                             : Utils::GetTensorSize(pack_.outTensors[input.index]);
        ATB_REQUIRE(end <= size, ERROR_INVALID_PARAM, "the strides reach byte {} of a tensor of {}", end, size);
    }
}

/// Leaves only the caller's tensors in `partlyWritten`, which a graph around this plan may yet place in its workspace.
void PlanBuilder::PlanClears(Step &step, const std::vector<bool> &isUsed)
{
    for (const uint32_t index : std::exchange(step.partlyWritten, {})) {
        const Address &operand = step.operands[index];
        if (operand.space == Address::BUFFER && !isUsed[operand.index] && operand.offset == 0 &&
            bufferSizes_[operand.index] > 0) {
            step.clears.push_back({index, bufferSizes_[operand.index]});
        } else if (operand.space == Address::OUTPUT) {
            step.partlyWritten.push_back(index);
            plan_.outputsToClear.push_back(operand.index);
        }
    }
}

PlanPtr PlanBuilder::Finish()
{
    // ATB's collectives take their counts from the host at Execute, whereas a plan has them built in.
    const auto isCollective = [](const Step &step) { return static_cast<bool>(step.issue); };
    if (signature_ != nullptr && std::any_of(plan_.steps.begin(), plan_.steps.end(), isCollective)) {
        RememberHostValues(*signature_);
    }
    std::vector<Buffer> buffers(bufferSizes_.begin(), bufferSizes_.end());
    std::vector<bool> isUsed(buffers.size());
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
        Step &step = plan_.steps[i];
        PlanClears(step, isUsed);
        for (const Address &operand : step.operands) {
            if (operand.space == Address::BUFFER) {
                buffers[operand.index].Use(i, step.streamId);
                isUsed[operand.index] = true;
            } else if (operand.space == Address::INPUT && !step.submit) {
                plan_.inputs[operand.index].onDevice = true;
            }
        }
        if (std::find(plan_.streamIds.begin(), plan_.streamIds.end(), step.streamId) == plan_.streamIds.end()) {
            plan_.streamIds.push_back(step.streamId);
        }
    }
    RemoveRepeats(plan_.clashes);
    plan_.workspaceSize = PlaceBuffers(buffers);
    for (Step &step : plan_.steps) {
        for (Address &operand : step.operands) {
            if (operand.space == Address::BUFFER) {
                operand = {Address::WORKSPACE, 0, buffers[operand.index].offset + operand.offset};
            }
        }
    }
    return std::make_shared<const Plan>(std::move(plan_));
}

std::vector<Address> AddressesOf(Address::Space space, size_t count)
{
    std::vector<Address> addresses;
    for (uint32_t i = 0; i < count; ++i) {
        addresses.push_back({space, i});
    }
    return addresses;
}

} // namespace atb
