#include "atb/core/plan_builder.h"

#include <algorithm>

#include "atb/core/workspace_planner.h"
#include "atb/utils.h"
#include "atb/utils/error.h"

namespace atb {

PlanBuilder::PlanBuilder(const SetupRequest &request) : pack_(request.pack)
{
    plan_.name = request.name;
    plan_.inputs.resize(pack_.inTensors.size());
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
    for (const Clash &clash : part.clashes) {
        KeepApart(inputs[clash.input], outputs[clash.output]);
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

void PlanBuilder::KeepApart(const Address &input, const Address &output)
{
    if (input.space == Address::ABSOLUTE || output.space == Address::ABSOLUTE) {
        return;
    }
    ATB_REQUIRE(!input.SameTensor(output) || input.offset != output.offset, ERROR_INVALID_PARAM,
                "it cannot work in place; give the output a tensor of its own");
    if (input.space == Address::INPUT && output.space == Address::OUTPUT) {
        plan_.clashes.push_back({input.index, output.index});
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

PlanPtr PlanBuilder::Finish()
{
    std::vector<Buffer> buffers(bufferSizes_.begin(), bufferSizes_.end());
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
        const Step &step = plan_.steps[i];
        for (const Address &operand : step.operands) {
            if (operand.space == Address::BUFFER) {
                buffers[operand.index].Use(i, step.streamId);
            } else if (operand.space == Address::INPUT && !step.submit) {
                plan_.inputs[operand.index].onDevice = true;
            }
        }
        if (std::find(plan_.streamIds.begin(), plan_.streamIds.end(), step.streamId) == plan_.streamIds.end()) {
            plan_.streamIds.push_back(step.streamId);
        }
    }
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
