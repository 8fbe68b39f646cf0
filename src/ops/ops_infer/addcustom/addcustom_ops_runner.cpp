#include "addcustom_ops_runner.h"

#include "asdops/params/params.h"
#include "atb/utils/operation_register.h"
#include "atb/utils/param_compare.h"

namespace atb {

// The graph is the same for every shape, so the constructor describes it and SetupKernelGraph has nothing to do.
AddcustomOpsRunner::AddcustomOpsRunner(const infer::AddcustomParam &param) : OpsRunner("AddcustomOpsRunner")
{
    kernelGraph_.inTensors.resize(2);
    kernelGraph_.outTensors.resize(1);
    kernelGraph_.nodes.resize(1);

    KernelGraphNode &add = kernelGraph_.nodes[0];
    add.opDesc = {0, "AddcustomOperation", AsdOps::OpParam::Addcustom{param.addcustomDim}};
    add.inTensors = {&kernelGraph_.inTensors[0], &kernelGraph_.inTensors[1]};
    add.outTensors = {&kernelGraph_.outTensors[0]};
}

REG_RUNNER_TYPE(AddcustomOpsRunner);
REG_OP_PARAM(AsdOps::OpParam::Addcustom);

} // namespace atb
