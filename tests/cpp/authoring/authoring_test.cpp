// An operator of two kernels, its own and the built-in Addcustom: y = ramp(x) + x.
#include "asdops/params/params.h"
#include "atb/operation/op_param_funcs.h"
#include "atb/operation/operation_base.h"
#include "atb/runner/ops_runner.h"
#include "atb/utils/singleton.h"
#include "ramp/ramp.h"
#include "rig.h"

namespace atb {
namespace {

int g_graphsDescribed = 0;

class RampSumRunner : public OpsRunner {
public:
    explicit RampSumRunner(const RampParam &param) : OpsRunner("RampSumRunner"), param_(param) {}

private:
    Status SetupKernelGraph(const OpsTensorPack &pack) override
    {
        ++g_graphsDescribed;
        const ViewFunc flatten = [count = pack.inTensors[0].Numel()](const auto &, auto &dims) { dims = {count}; };
        kernelGraph_.inTensors.resize(1);
        kernelGraph_.outTensors.resize(1);
        kernelGraph_.internalTensors.resize(1);
        Mki::Tensor *x = &kernelGraph_.inTensors[0];
        Mki::Tensor *ramped = &kernelGraph_.internalTensors[0];
        kernelGraph_.nodes = {
            {{0, "RampOperation", param_}, {x}, {ramped}, {flatten}, nullptr},
            {{0, "AddcustomOperation", AsdOps::OpParam::Addcustom{}},
             {ramped, x},
             {&kernelGraph_.outTensors[0]},
             {nullptr, flatten},
             nullptr},
        };
        return NO_ERROR;
    }

    RampParam param_;
};

class RampSumOperation : public OperationBase {
public:
    explicit RampSumOperation(const RampParam &param) : OperationBase("RampSumOperation"), param_(param)
    {
        operationIr_ = GetSingleton<AtbOperationIrCfg>().GetOperationIr("RampSumOperation");
    }

    uint32_t GetInputNum() const override { return 1; }
    uint32_t GetOutputNum() const override { return 1; }
    RampParam GetParam() const { return param_; }
    void SetParam(const RampParam &param) { param_ = param; }

private:
    Status InferShapeImpl(const SVector<TensorDesc> &in, SVector<TensorDesc> &out) const override
    {
        out[0] = in[0];
        return NO_ERROR;
    }

    std::shared_ptr<Runner> CreateRunner(Context &) const override { return std::make_shared<RampSumRunner>(param_); }

    RampParam param_;
};

bool ParamCheck(const RampParam &param)
{
    ATB_CHECK(param.step != 0, "step is 0", return false);
    return true;
}

} // namespace

OPERATION_PARAM_FUNCS(RampSumOperation, RampParam)

} // namespace atb

using namespace atb;

TEST(AKernelGetsConstantsScratchAndItsTilingKey)
{
    Rig rig;
    const Values x = Varied(35, 1);
    Values indices(35);
    std::iota(indices.begin(), indices.end(), 0);
    const VariantPack pack{{rig.Tensor({5, 7}, x)}, {rig.Tensor({5, 7})}};
    const Owned operation(Create(RampParam{3}));
    g_graphsDescribed = 0;
    CHECK(rig.Run(*operation, pack) == Combine(2, x, 3, indices));
    CHECK(rig.Run(*operation, pack) == Combine(2, x, 3, indices));
    CHECK_EQ(g_graphsDescribed, 1);

    CHECK_FAILS(UpdateOperationParam(operation.get(), RampParam{0}), ERROR_INVALID_PARAM, "step is 0");
    CHECK_OK(UpdateOperationParam(operation.get(), RampParam{5, 2}));
    CHECK(rig.Run(*operation, pack) == Combine(2, x, -5, indices));
}

TEST(AnAuthorsMistakesAreNamed)
{
    Rig rig;
    const Tensor x = rig.Tensor({4});
    const auto setup = [&](const RampParam &param, const Tensor &y) {
        return rig.Setup(*Owned(Create(param)), {{x}, {y}});
    };
    CHECK_FAILS(setup({1, 7}, x), ERROR_INVALID_PARAM,
                "the tiling id is 7, but the kernel has TILING_KEY_IS only for [1, 2]");
    CHECK_FAILS(setup({1, 1, "Misspelt"}, x), ERROR_INVALID_PARAM, "no REG_KERNEL_BASE(Misspelt)");
    CHECK_FAILS(setup({1, 1, "UnbuiltKernel"}, x), ERROR_INVALID_PARAM, "op_list.yaml");
    CHECK_FAILS(setup({1, 1, "RampKernel", true}, x), ERROR_INVALID_PARAM,
                "takes 5 arguments, but the launch passes 6");
    CHECK_FAILS(setup({}, rig.Tensor({3})), ERROR_INVALID_PARAM, "output 0 is int32 nd [3], but the kernel writes");
    Tensor floats = x;
    floats.desc.dtype = ACL_FLOAT;
    CHECK_FAILS(setup({}, floats), ERROR_INVALID_TENSOR_INI_MATCH, "y is float32");
}
