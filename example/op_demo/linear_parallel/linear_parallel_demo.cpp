// A matrix product split along k between two processes. LinearParallel multiplies each half and sums the results.
#include "../demo_ranks.h"

constexpr int RANK_SIZE = 2;
constexpr int M = 3, K = 64, N = 5;
constexpr int OWN_K = K / RANK_SIZE;

// Small whole numbers, whose sums float16 holds exactly.
float Input(int row, int k) { return static_cast<float>((row * 7 + k) % 5 - 2); }
float Weight(int column, int k) { return static_cast<float>((column + k * k) % 7 - 3); }

std::vector<float> ShareOf(float (*matrix)(int, int), int rows, int rank)
{
    std::vector<float> share;
    for (int i = 0; i < rows * OWN_K; ++i) {
        share.push_back(matrix(i / OWN_K, rank * OWN_K + i % OWN_K));
    }
    return share;
}

atb::Status RunRank(int rank, atb::Context *context, aclrtStream stream)
{
    atb::Tensor input, weight, output, widened;
    CHECK_STATUS(CreateTensorFromVector(context, stream, ShareOf(Input, M, rank), ACL_FLOAT16, ACL_FORMAT_ND,
                                        {M, OWN_K}, input));
    CHECK_STATUS(CreateTensorFromVector(context, stream, ShareOf(Weight, N, rank), ACL_FLOAT16, ACL_FORMAT_ND,
                                        {N, OWN_K}, weight));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {M, N}, output));

    atb::infer::LinearParallelParam param;
    param.rank = rank;
    param.rankSize = RANK_SIZE;
    CHECK_STATUS(demo::RunOnce(param, {{input, weight}, {output}}, context, stream));

    std::vector<float> whole(M * N);
    for (int i = 0; i < M * N; ++i) {
        for (int k = 0; k < K; ++k) {
            whole[i] += Input(i / N, k) * Weight(i % N, k);
        }
    }
    CHECK_STATUS(CastOp(context, stream, output, ACL_FLOAT, widened));
    const bool correct = demo::Holds(widened, whole);
    CHECK_STATUS(demo::Free({input.deviceData, weight.deviceData, output.deviceData, widened.deviceData}));
    return correct ? atb::NO_ERROR : atb::ERROR_INTERNAL_ERROR;
}

int main()
{
    const bool correct = demo::RunInProcesses(RANK_SIZE, RunRank);
    std::cout << (correct ? "LinearParallel demo success!" : "LinearParallel demo failed") << std::endl;
    return correct ? 0 : 1;
}
