// Two forked processes find each other unaided, and each gets the tensors of both.
#include "../demo_ranks.h"

constexpr int RANK_SIZE = 2;

atb::Status RunRank(int rank, atb::Context *context, aclrtStream stream)
{
    constexpr int COUNT = 3 * 5;
    std::vector<float> stacked(RANK_SIZE * COUNT);
    std::iota(stacked.begin(), stacked.end(), 0.5F);
    const std::vector<float> own(stacked.begin() + rank * COUNT, stacked.begin() + (rank + 1) * COUNT);
    atb::Tensor x, output;
    CHECK_STATUS(CreateTensorFromVector(context, stream, own, ACL_FLOAT, ACL_FORMAT_ND, {3, 5}, x));
    CHECK_STATUS(CreateTensor(ACL_FLOAT, ACL_FORMAT_ND, {RANK_SIZE, 3, 5}, output));

    atb::infer::AllGatherParam param;
    param.rank = rank;
    param.rankSize = RANK_SIZE;
    CHECK_STATUS(demo::RunOnce(param, {{x}, {output}}, context, stream));
    return demo::Holds(output, stacked) ? demo::Free({x.deviceData, output.deviceData}) : atb::ERROR_INTERNAL_ERROR;
}

int main()
{
    const bool correct = demo::RunInProcesses(RANK_SIZE, RunRank);
    std::cout << (correct ? "AllGather demo success!" : "AllGather demo failed") << std::endl;
    return correct ? 0 : 1;
}
